/* Arrow export under the sanitizers: ownership, and text that no server would send. */
#include "support.h"

#include "lib/arrow/column.h"

#include <stdlib.h>

#define ROWS 60000

static changelog_reader *reader_of(const stream *in)
{
    changelog_reader *reader = changelog_reader_new();

    assert_int_equal(changelog_reader_feed(reader, in->bytes.data, in->bytes.size, NULL),
                     CHANGELOG_OK);
    changelog_reader_finish(reader);
    return reader;
}

static void write_rows(stream *out)
{
    stream_open(out, 4096, true);
    for (int64_t id = 0; id < ROWS; id++) {
        stream_insert(out, id, cl_span_of("bytes"));
        if (id < 100 || id == ROWS - 1)
            stream_commit(out, (uint64_t)id + 1);
    }
}

static void test_a_moved_column_outlives_its_stream(void **state)
{
    struct ArrowArrayStream arrow;
    struct ArrowSchema schema;
    struct ArrowArray batch;
    struct ArrowArray ids[64];
    size_t count = 0;
    int64_t next = 0;
    stream in;

    (void)state;
    write_rows(&in);
    assert_int_equal(changelog_reader_stream(reader_of(&in), 0, &arrow, NULL), CHANGELOG_OK);
    assert_int_equal(arrow.get_schema(&arrow, &schema), 0);
    while (arrow.get_next(&arrow, &batch) == 0 && batch.release) {
        assert_true(count < CL_LENGTH(ids));
        ids[count++] = *batch.children[0];
        batch.children[0]->release = NULL;
        batch.release(&batch);
    }
    assert_null(arrow.get_last_error(&arrow));
    arrow.release(&arrow);
    stream_close(&in);

    assert_string_equal(schema.children[0]->format, "l");
    assert_string_equal(schema.children[3]->name, "_change_type");
    schema.release(&schema);
    assert_true(count > 1);
    for (size_t i = 0; i < count; i++) {
        for (int64_t row = 0; row < ids[i].length; row++)
            assert_int_equal(((const int64_t *)ids[i].buffers[1])[row], next++);
        ids[i].release(&ids[i]);
    }
    assert_int_equal(next, ROWS);
}

static void test_records_that_are_not_taken_are_freed(void **state)
{
    changelog_exporter *exporter;
    changelog_reader *reader;
    bool whole;
    stream in;

    (void)state;
    write_rows(&in);
    reader = reader_of(&in);
    exporter = changelog_exporter_new(reader, 0, NULL, NULL);
    assert_int_equal(changelog_exporter_read(exporter, 100000, NULL), CHANGELOG_OK);
    assert_int_equal(changelog_exporter_read(exporter, 0, NULL), CHANGELOG_OK);
    assert_int_equal(changelog_exporter_position(exporter, &whole), 100);
    assert_false(whole);
    changelog_exporter_free(exporter);
    changelog_reader_free(reader);
    stream_close(&in);
}

static void expect_rows(const struct ArrowArray *batch, int64_t first)
{
    const int64_t *ids = batch->children[0]->buffers[1];
    const int32_t *ends = batch->children[1]->buffers[1];
    const char *text = batch->children[1]->buffers[2];

    for (int64_t row = 0; row < batch->length; row++) {
        const char *expected = ids[row] % 2 ? "odd" : "évén";

        assert_int_equal(ids[row], first + row);
        assert_int_equal(ends[row + 1] - ends[row], strlen(expected));
        assert_memory_equal(text + ends[row], expected, strlen(expected));
    }
}

static void test_only_released_buffers_serve_again(void **state)
{
    changelog_exporter *exporter;
    changelog_reader *reader;
    struct ArrowArray kept = {0};
    const void *released = NULL;
    size_t reused = 0;
    int64_t next = 0;
    stream in;

    (void)state;
    stream_open(&in, CL_DEFAULT_FRAME_SIZE, true);
    for (int64_t id = 0; id < 100000; id++)
        stream_insert(&in, id, cl_span_of("some bytes"));
    stream_commit(&in, 1);
    exporter = changelog_exporter_new(reader = reader_of(&in), 0, NULL, NULL);
    while (next < 100000) {
        const changelog_records *records;
        struct ArrowArray batch;

        assert_true(changelog_exporter_read(exporter, 700000, NULL) >= 0);
        records = changelog_exporter_take(exporter);
        assert_int_equal(changelog_records_array(records, &batch, NULL), CHANGELOG_OK);
        changelog_records_release(records);
        expect_rows(&batch, next);
        next += batch.length;
        /* The sanitizer's malloc does not give the same address again so soon. */
        reused += batch.children[0]->buffers[1] == released;
        released = batch.children[0]->buffers[1];
        if (kept.release)
            batch.release(&batch);
        else
            kept = batch;
    }
    changelog_exporter_free(exporter);
    changelog_reader_free(reader);
    stream_close(&in);
    assert_true(reused > 2);
    expect_rows(&kept, 0);
    if (kept.release)
        kept.release(&kept);
}

/* The copy is as long as the text, so that reading past its end is caught. */
static unsigned append_mangled(cl_array *array, const char *literal, uint64_t *seed,
                               cl_arena *scratch)
{
    static const char noise[] = "{}\",\\-+.e:09 N";
    size_t size =
        strlen(literal) - (random_below(seed, 4) ? 0 : random_below(seed, strlen(literal)));
    uint8_t *text = malloc(size);
    unsigned found;

    assert_non_null(text);
    for (size_t i = 0; text && i < size; i++)
        text[i] = (uint8_t)literal[i];
    for (size_t edits = random_below(seed, 3); text && edits; edits--)
        text[random_below(seed, size)] = (uint8_t)noise[random_below(seed, sizeof(noise) - 1)];
    found = cl_column_append(
        array, &(cl_vector){.tags = &(uint8_t){CL_STR}, .strings = &(cl_span){text, size}}, 1,
        text + size, scratch);
    free(text);
    return found;
}

static void test_a_mangled_array_is_a_list_or_is_rescued(void **state)
{
    static const struct {
        cl_arrow_kind kind;
        const char *literal;
    } samples[] = {
        {CL_ARROW_STRING, "{a,\"b\\\"c\",NULL}"},
        {CL_ARROW_BOOL, "{t,NULL,f}"},
        {CL_ARROW_INT64, "{-9223372036854775808,NULL,9223372036854775807}"},
        {CL_ARROW_FLOAT32, "{-1.5e+30,NaN}"},
        {CL_ARROW_FLOAT64, "{0.00012345678901234567,NULL,1.5e-300}"},
        {CL_ARROW_DECIMAL, "{-999999999999999999999999999999999999.99,0.10}"},
        {CL_ARROW_TIMESTAMPTZ, "{NULL,\"9999-12-31 23:59:59.999999+00\"}"},
    };
    uint64_t seed = 3;

    (void)state;
    for (size_t i = 0; i < CL_LENGTH(samples); i++) {
        cl_arena arena = {0};
        cl_array list;
        size_t rescued = 0;
        size_t null_items = 0;

        assert_true(
            cl_array_init(&list, "c", (cl_arrow_type){samples[i].kind, true, 38, 2}, &arena));
        for (size_t row = 0; row < 5000; row++)
            rescued += append_mangled(&list, samples[i].literal, &seed, &arena) == CL_SOME_UNFIT;
        cl_array_finish(&list);
        for (size_t row = 0; row < list.items->length; row++)
            null_items += cl_array_is_null(list.items, row);
        assert_in_range(rescued, 1, 4999);
        assert_int_equal(list.nulls, rescued);
        assert_int_equal(list.items->nulls, null_items);
        assert_int_equal(((const int32_t *)list.offsets.data)[5000], list.items->length);
        cl_array_free(&list);
        cl_arena_free(&arena);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_moved_column_outlives_its_stream),
        cmocka_unit_test(test_records_that_are_not_taken_are_freed),
        cmocka_unit_test(test_only_released_buffers_serve_again),
        cmocka_unit_test(test_a_mangled_array_is_a_list_or_is_rescued),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
