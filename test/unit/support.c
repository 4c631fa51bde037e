#include "support.h"

#include <stdio.h>

uint64_t random_next(uint64_t *seed)
{
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (*seed ^ *seed >> 29) * UINT64_C(0xD1B54A32D192ED03) ^ *seed >> 32;
}

size_t random_below(uint64_t *seed, size_t limit)
{
    return (size_t)((random_next(seed) >> 16) % limit);
}

cl_description describe(cl_arena *arena, uint32_t id, const char *name, const uint8_t *kinds,
                        size_t count)
{
    cl_relation relation = {id, "public", name};
    cl_description table = {.relations = {relation, relation, relation},
                            .storage = id,
                            .identity = CHANGELOG_IDENTITY_FULL,
                            .key = {1, cl_arena_zeroed(arena, sizeof(size_t))},
                            .column_count = count,
                            .columns = cl_arena_alloc(arena, count * sizeof(cl_column))};

    for (size_t i = 0; table.columns && i < count; i++) {
        cl_type type = {100U + kinds[i], "type", -1};
        char column[24];

        (void)snprintf(column, sizeof(column), "c%zu", i);
        table.columns[i] =
            (cl_column){(int32_t)i + 1,           cl_arena_string(arena, cl_span_of(column)),
                        (changelog_kind)kinds[i], 0,
                        {.tag = CL_NULL},         {type, type}};
    }
    return table;
}

static void collect(void *bytes, cl_span frame, bool final)
{
    (void) final;
    cl_buffer_append(bytes, frame.data, frame.size);
    cl_buffer_append(bytes, "\n", 1);
}

static void connect_writer(stream *out, cl_writer_options options)
{
    static const uint8_t kinds[] = {CHANGELOG_KIND_INT64, CHANGELOG_KIND_TEXT,
                                    CHANGELOG_KIND_BYTEA};
    cl_start source = {"1", "shop", "slot", "15", "UTF8", NULL, 0};
    cl_description table = describe(&out->arena, 1000, "t", kinds, CL_LENGTH(kinds));

    out->description.size = 0;
    cl_description_write(&out->description, &table);
    out->table = (cl_shape){.description = cl_buffer_span(&out->description),
                            .kinds = kinds,
                            .columns = CL_LENGTH(kinds)};
    assert_true(cl_writer_init(&out->writer, NULL, &options, &source, collect, &out->bytes));
    cl_writer_begin(&out->writer, 7, false, 0);
}

void stream_open(stream *out, size_t max_frame_size, bool compress)
{
    *out = (stream){0};
    connect_writer(out, (cl_writer_options){compress, false, max_frame_size});
}

void stream_reconnect(stream *out)
{
    cl_writer_free(&out->writer);
    connect_writer(out, out->writer.options);
}

void stream_close(stream *out)
{
    cl_writer_free(&out->writer);
    cl_buffer_free(&out->bytes);
    cl_buffer_free(&out->description);
    cl_arena_free(&out->arena);
}

void stream_insert(stream *out, int64_t id, cl_span bytes)
{
    cl_cell row[] = {cl_number(id), cl_string(CL_STR, cl_span_of(id % 2 ? "odd" : "évén")),
                     cl_string(CL_BIN, bytes)};

    assert_true(cl_writer_add(
        &out->writer, &(cl_change){.op = CHANGELOG_INSERT, .shape = &out->table, .after = row}));
}

void stream_commit(stream *out, uint64_t lsn)
{
    assert_true(cl_writer_end(&out->writer,
                              (cl_head){.kind = CL_FRAME_COMMIT, .lsn = lsn, .has_time = true}));
    cl_writer_begin(&out->writer, 7, false, 0);
}

static void append_line(cl_buffer *lines, changelog_change change)
{
    size_t size = changelog_change_json(change, 0, NULL, 0);
    char *line = (char *)cl_buffer_reserve(lines, size + 2);

    assert_int_equal(changelog_change_json(change, 0, line, size + 1), size);
    line[size] = '\n';
    lines->size += size + 1;
}

static changelog_status drain(changelog_reader *reader, cl_buffer *lines, changelog_error *error)
{
    const changelog_transaction *txn;
    changelog_change change;
    changelog_status status;

    while ((status = changelog_reader_next(reader, &txn, error)) == CHANGELOG_OK)
        while (changelog_reader_next_change(reader, &change, error) == CHANGELOG_OK)
            append_line(lines, change);
    return status;
}

changelog_status read_lines(cl_span bytes, size_t piece, const char *const *options,
                            cl_buffer *lines, changelog_error *error)
{
    changelog_reader *reader = changelog_reader_new();
    changelog_status status = CHANGELOG_AGAIN;

    lines->size = 0;
    for (; options && *options; options += 2)
        assert_int_equal(changelog_reader_set(reader, options[0], options[1], NULL), CHANGELOG_OK);
    for (size_t at = 0; at < bytes.size && status == CHANGELOG_AGAIN; at += piece) {
        assert_int_equal(
            changelog_reader_feed(reader, bytes.data + at, CL_MIN(piece, bytes.size - at), error),
            CHANGELOG_OK);
        status = drain(reader, lines, error);
    }
    changelog_reader_finish(reader);
    status = drain(reader, lines, error);
    changelog_reader_free(reader);
    *cl_buffer_reserve(lines, 1) = '\0';
    return status;
}
