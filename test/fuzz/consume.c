/* Uses all that a reader gives, so that the sanitizers see any of it that is unsound. */
#include "fuzz.h"

#include "common/utf8.h"
#include "format/crc32c.h"
#include "lib/arrow/records.h"
#include "lib/render/json.h"

/* A few bytes can stand for a million cells, and rendering them all would find nothing new. */
#define MOST_WORK 1000
#define MOST_READS 4

bool take_frame(cl_span *rest, cl_envelope *envelope, cl_span *frame)
{
    for (; rest->size; *rest = (cl_span){rest->data + 1, rest->size - 1}) {
        if (cl_envelope_open(*rest, envelope) == CL_ENVELOPE_WHOLE) {
            *frame = (cl_span){rest->data, envelope->extent};
            *rest = (cl_span){rest->data + frame->size, rest->size - frame->size};
            return true;
        }
    }
    return false;
}

static void absorb(digest *seen, const void *bytes, size_t size)
{
    seen->checksum = cl_crc32c(seen->checksum, (cl_span){bytes, size});
}

static void consume_value(changelog_value value, digest *seen)
{
    char text[200];
    const char *bytes;
    int64_t number;
    int32_t parts[2];
    double real;
    bool flag;
    size_t size;
    int typed = changelog_value_bool(value, &flag) + changelog_value_int64(value, &number) +
                changelog_value_double(value, &real) +
                changelog_value_decimal(value, &number, parts) +
                changelog_value_timetz(value, &number, parts) +
                changelog_value_interval(value, parts, parts + 1, &number);

    if (changelog_value_bytes(value, &bytes, &size)) {
        absorb(seen, bytes, size);
        typed++;
    }
    REQUIRE(typed == (changelog_value_state(value) == CHANGELOG_VALUE));
    size = changelog_value_text(value, text, sizeof(text));
    absorb(seen, text, CL_MIN(size, sizeof(text)));
    seen->work += 1 + size / sizeof(text);
}

static void consume_line(changelog_change change, digest *seen)
{
    unsigned flags = changelog_change_seq(change) % 2 ? CHANGELOG_JSON_TEXT : 0;
    char line[4096];
    size_t size = changelog_change_json(change, flags, line, sizeof(line));
    cl_arena arena = {0};

    if (size < sizeof(line)) {
        REQUIRE(strlen(line) == size && !strchr(line, '\n') && cl_is_utf8(cl_span_of(line)));
        /* Anything but JSON would come back as a string. */
        REQUIRE(cl_json_sanitize(line, &arena)[0] == '{');
        absorb(seen, line, size);
    }
    seen->work += 1 + size / 200;
    cl_arena_free(&arena);
}

static void compare_tables(const changelog_table **earlier, const changelog_table *table)
{
    changelog_difference differences[4];
    const changelog_table *copy;
    const void *bytes;
    size_t size;

    if (!table || table == *earlier)
        return;
    bytes = changelog_table_bytes(table, &size);
    REQUIRE(changelog_table_load(bytes, size, &copy, NULL) == CHANGELOG_OK);
    changelog_table_release(copy);
    if (*earlier)
        changelog_table_diff(*earlier, table, differences, CL_LENGTH(differences));
    for (size_t i = 0; i < changelog_table_column_count(table); i++)
        consume_value(changelog_column_fill(changelog_table_column(table, i)), &(digest){0});
    changelog_table_release(*earlier);
    *earlier = changelog_table_retain(table);
}

static void consume_change(changelog_change change, digest *seen)
{
    const changelog_table *table = changelog_change_table(change);

    for (size_t i = 0; table && i < changelog_table_column_count(table); i++) {
        bool touched = changelog_change_touches(change, i);

        absorb(seen, &touched, sizeof(touched));
        consume_value(changelog_change_before(change, i), seen);
        consume_value(changelog_change_after(change, i), seen);
    }
    consume_line(change, seen);
}

changelog_status consume_changes(changelog_reader *reader, digest *seen)
{
    const changelog_table *earlier = NULL;
    const changelog_transaction *txn;
    changelog_change change;
    changelog_status status;
    changelog_error error;

    while ((status = changelog_reader_next(reader, &txn, &error)) == CHANGELOG_OK) {
        if (changelog_transaction_outcome(txn) == CHANGELOG_COMMITTED) {
            REQUIRE(changelog_transaction_lsn(txn) > seen->lsn);
            seen->lsn = changelog_transaction_lsn(txn);
        }
        for (uint64_t next_seq = 0;
             seen->work < MOST_WORK &&
             changelog_reader_next_change(reader, &change, NULL) == CHANGELOG_OK;) {
            REQUIRE(changelog_change_seq(change) >= next_seq);
            next_seq = changelog_change_seq(change) + 1;
            compare_tables(&earlier, changelog_change_table(change));
            consume_change(change, seen);
        }
    }
    changelog_table_release(earlier);
    REQUIRE(status > 0 || (error.code == status && error.message[0]));
    return status;
}

static void consume_array(const cl_array *array, size_t length)
{
    const int32_t *offsets = (const int32_t *)array->offsets.data;
    size_t nulls = 0;

    REQUIRE(array->length == length);
    for (size_t row = 0; row < length; row++) {
        nulls += cl_array_is_null(array, row);
        REQUIRE(array->width || offsets[row] <= offsets[row + 1]);
    }
    REQUIRE(nulls == array->nulls && (!nulls || array->validity.size >= (length + 7) / 8));
    if (array->items)
        consume_array(array->items, (size_t)offsets[length]);
    else if (!array->width)
        REQUIRE((size_t)offsets[length] == array->values.size);
    if (!array->items && array->type.kind == CL_ARROW_STRING)
        REQUIRE(cl_is_utf8(cl_buffer_span(&array->values)));
}

static void consume_records(const changelog_records *shown)
{
    const cl_records *records = (const cl_records *)shown;
    struct ArrowSchema schema;
    struct ArrowArray array;

    for (size_t i = 0; i < records->column_count + CL_HISTORY_COLUMNS; i++)
        consume_array(&records->columns[i], shown->rows);
    REQUIRE(changelog_records_schema(shown, &schema, NULL) == CHANGELOG_OK);
    REQUIRE(changelog_records_array(shown, &array, NULL) == CHANGELOG_OK);
    changelog_records_release(shown);
    schema.release(&schema);
    array.release(&array);
}

void consume_as_arrow(changelog_reader *reader, unsigned flags)
{
    changelog_exporter *exporter = changelog_exporter_new(reader, flags, NULL, NULL);
    changelog_status status = CHANGELOG_OK;

    for (int reads = 0; status == CHANGELOG_OK && reads < MOST_READS; reads++) {
        const changelog_records *records;

        status = changelog_exporter_read(exporter, 20000, NULL);
        while ((records = changelog_exporter_take(exporter)))
            consume_records(records);
    }
    changelog_exporter_free(exporter);
}
