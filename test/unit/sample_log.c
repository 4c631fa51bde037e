#include "sample_log.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

char folder[PATH_MAX / 2];

const char *in_log(const char *name)
{
    static char path[PATH_MAX];

    (void)snprintf(path, sizeof(path), "%s/%s", folder, name);
    return path;
}

void overwrite(const char *path, const void *bytes, size_t size, off_t offset)
{
    int fd = open(path, O_WRONLY);

    assert_int_equal(pwrite(fd, bytes, size, offset), size);
    close(fd);
}

int make_folder(void **state)
{
    const char *parent = getenv("TMPDIR");

    (void)state;
    (void)snprintf(folder, sizeof(folder), "%s/test_log.XXXXXX", parent ? parent : "/tmp");
    return mkdtemp(folder) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *file, int type, struct FTW *walk)
{
    (void)file, (void)type, (void)walk;
    return remove(path);
}

int remove_folder(void **state)
{
    (void)state;
    return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* ---- Transactions whose contents follow from their index ---- */

static size_t row_count(size_t index)
{
    return index % 7 == 3 ? 150 : 1 + index % 3;
}

int64_t time_of(size_t index)
{
    return (int64_t)index * 10 - (index % 5 == 4 ? 35 : 0);
}

void add_rows(stream *out, size_t index)
{
    uint64_t seed = index + 1;
    uint8_t bytes[3000];

    for (size_t row = 0; row < row_count(index); row++) {
        size_t size = index % 11 == 5 && row == 0 ? sizeof(bytes) : 8;

        for (size_t i = 0; i < size; i++)
            bytes[i] = (uint8_t)random_next(&seed);
        stream_insert(out, (int64_t)(LSN(index) * 1000 + row), (cl_span){bytes, size});
    }
}

void send_transaction(stream *out, size_t index)
{
    cl_writer_begin(&out->writer, 7, false, 0);
    add_rows(out, index);
    assert_true(cl_writer_end(&out->writer, (cl_head){.kind = CL_FRAME_COMMIT,
                                                      .lsn = LSN(index),
                                                      .has_time = true,
                                                      .time = time_of(index),
                                                      .context = "{\"by\":1}"}));
}

cl_span next_frame(const stream *in, size_t *at)
{
    cl_span rest = {in->bytes.data + *at, in->bytes.size - *at};
    cl_envelope envelope;

    assert_int_equal(cl_envelope_open(rest, &envelope), CL_ENVELOPE_WHOLE);
    *at += envelope.extent + 1;
    return (cl_span){rest.data, envelope.extent};
}

void append_all(changelog_writer *writer, stream *in, size_t at)
{
    while (at < in->bytes.size) {
        cl_span frame = next_frame(in, &at);

        expect_ok(changelog_writer_append(writer, frame.data, frame.size, NULL));
    }
    in->bytes.size = 0;
}

changelog_writer *open_writer(const char *segment_size)
{
    changelog_writer *writer;

    expect_ok(changelog_writer_open(folder, &writer, NULL));
    expect_ok(changelog_writer_set(writer, "segment-size", segment_size, NULL));
    return writer;
}

void write_log(size_t count, const char *segment_size)
{
    changelog_writer *writer = open_writer(segment_size);
    stream server;

    stream_open(&server, 1024, true);
    for (size_t index = 0; index < count; index++)
        send_transaction(&server, index);
    append_all(writer, &server, 0);
    expect_ok(changelog_writer_sync(writer, 0, NULL));
    changelog_writer_close(writer);
    stream_close(&server);
}

changelog_status read_on(changelog_reader *reader, size_t *index)
{
    const changelog_transaction *txn;
    changelog_status status;

    for (; (status = changelog_reader_next(reader, &txn, NULL)) == CHANGELOG_OK; ++*index) {
        changelog_change change;
        size_t row = 0;
        int64_t id;

        assert_int_equal(changelog_transaction_lsn(txn), LSN(*index));
        for (; changelog_reader_next_change(reader, &change, NULL) == CHANGELOG_OK; row++) {
            assert_true(changelog_value_int64(changelog_change_after(change, 0), &id));
            assert_int_equal(id, LSN(*index) * 1000 + row);
        }
        assert_int_equal(row, row_count(*index));
        if (changelog_transaction_xid(txn))
            assert_string_equal(changelog_transaction_context(txn), "{\"by\":1}");
    }
    return status;
}

changelog_reader *open_reader(unsigned flags)
{
    changelog_reader *reader = changelog_reader_new();

    expect_ok(changelog_reader_add_log(reader, folder, flags, NULL));
    return reader;
}

changelog_status read_log(size_t *index)
{
    changelog_reader *reader = open_reader(0);
    changelog_status status;

    changelog_reader_resume(reader, *index * 100);
    status = read_on(reader, index);
    changelog_reader_free(reader);
    return status;
}
