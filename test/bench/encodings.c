/* Writes a recorded stream again with each encoding left out in turn, and prints the sizes. */
#include "format/writer.h"
#include "lib/objects.h"

#include <stdio.h>
#include <stdlib.h>

#define MOST_TABLES 16

static const struct {
    const char *name;
    unsigned without;
    bool compress;
} variants[] = {
    {"nothing", 0, true},
    {"LZ4", 0, false},
    {"packed vectors", CL_WITHOUT_PACKING, true},
    {"deltas", CL_WITHOUT_DELTAS, true},
    {"steps", CL_WITHOUT_STEPS, true},
    {"partial bytes", CL_WITHOUT_PARTIAL_BYTES, true},
    {"integer dictionaries", CL_WITHOUT_INTEGER_DICTIONARIES, true},
    {"string dictionaries", CL_WITHOUT_STRING_DICTIONARIES, true},
    {"decimal floats", CL_WITHOUT_DECIMAL_FLOATS, true},
};

typedef struct rewriter {
    cl_writer writer;
    const changelog_table *tables[MOST_TABLES];
    cl_shape shapes[MOST_TABLES];
    uint8_t kinds[MOST_TABLES][CL_MAX_COLUMNS];
    size_t bytes;
} rewriter;

static void require(bool condition, const char *problem)
{
    if (!condition) {
        (void)fprintf(stderr, "error: %s\n", problem);
        exit(EXIT_FAILURE);
    }
}

/* pg_recvlogical adds a newline to each frame. */
static void count_frame(void *out, cl_span frame, bool final)
{
    (void) final;
    ((rewriter *)out)->bytes += frame.size + 1;
}

static cl_shape *shape_of(rewriter *out, const changelog_table *table)
{
    size_t i = 0;

    while (i < MOST_TABLES && out->tables[i] && out->tables[i] != table)
        i++;
    require(i < MOST_TABLES, "the stream has too many tables");
    if (!out->tables[i]) {
        out->tables[i] = changelog_table_retain(table);
        for (size_t column = 0; column < table->description.column_count; column++)
            out->kinds[i][column] = (uint8_t)table->description.columns[column].kind;
        out->shapes[i] = (cl_shape){.description = table->bytes,
                                    .kinds = out->kinds[i],
                                    .columns = table->description.column_count};
    }
    return &out->shapes[i];
}

static void rewrite_change(rewriter *out, changelog_change read)
{
    static cl_cell after[CL_MAX_COLUMNS];
    static cl_cell before[CL_MAX_COLUMNS];
    const changelog_batch *batch = read.batch;
    cl_change change = {
        .op = batch->header.op, .old_row = batch->header.old_row, .after = after, .before = before};

    require(change.op == CHANGELOG_INSERT || change.op == CHANGELOG_UPDATE,
            "the stream must hold only inserts and updates");
    change.shape = shape_of(out, batch->table);
    if (change.op == CHANGELOG_UPDATE)
        change.changed = cl_vector_get(&batch->bitmaps, read.row);
    for (size_t i = 0; i < change.shape->columns; i++) {
        after[i] = cl_vector_get(&batch->after[i].cells, read.row);
        before[i] = batch->before && cl_batch_bit(batch, read.row, i)
                        ? cl_vector_get(&batch->before[i].cells, read.row)
                        : (cl_cell){.tag = CL_ABSENT};
        if (before[i].tag != CL_ABSENT)
            change.before_columns = i + 1;
    }
    require(cl_writer_add(&out->writer, &change), "out of memory");
}

static size_t rewrite(const char *path, unsigned without, bool compress)
{
    cl_writer_options options = {compress, false, CL_DEFAULT_FRAME_SIZE};
    changelog_reader *reader = changelog_reader_new();
    changelog_error error = {.message = "out of memory"};
    rewriter out = {.bytes = 0};
    const changelog_transaction *txn;
    changelog_change change;
    changelog_status status;

    require(reader && changelog_reader_add_file(reader, path, &error) == CHANGELOG_OK &&
                cl_writer_init(&out.writer, NULL, &options, NULL, count_frame, &out),
            error.message);
    out.writer.builder.without = without;
    while ((status = changelog_reader_next(reader, &txn, &error)) == CHANGELOG_OK) {
        cl_writer_begin(&out.writer, txn->head.xid, false, 0);
        while (changelog_reader_next_change(reader, &change, &error) == CHANGELOG_OK)
            rewrite_change(&out, change);
        require(cl_writer_end(&out.writer, txn->head), "out of memory");
    }
    require(status == CHANGELOG_END, error.message);
    for (size_t i = 0; i < MOST_TABLES; i++)
        changelog_table_release(out.tables[i]);
    cl_writer_free(&out.writer);
    changelog_reader_free(reader);
    return out.bytes;
}

int main(int argc, char **argv)
{
    require(argc == 2, "usage: encodings FILE");
    for (size_t i = 0; i < CL_LENGTH(variants); i++)
        printf("%s\t%zu\n", variants[i].name,
               rewrite(argv[1], variants[i].without, variants[i].compress));
    return EXIT_SUCCESS;
}
