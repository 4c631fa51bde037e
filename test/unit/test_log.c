/* The log under reconnections, reloads, failing syncs, power cuts and damage. */
#include "support.h"

#include "lib/log/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define TRANSACTIONS 120
#define LSN(index) (((uint64_t)(index) + 1) * 100)

#define expect_ok(call) assert_int_equal(call, CHANGELOG_OK)

static char folder[PATH_MAX / 2];

/* ---- A disk that keeps only what was synced ---- */

typedef struct synced_file {
    ino_t inode;
    off_t size;
} synced_file;

static struct {
    synced_file files[8192];
    size_t count;
    uint8_t durable[8192];
    unsigned syncs;
    unsigned failing_sync; /* by its number; 0 for none */
} disk;

static const char *in_log(const char *name)
{
    static char path[PATH_MAX];

    (void)snprintf(path, sizeof(path), "%s/%s", folder, name);
    return path;
}

static off_t *synced_size(ino_t inode)
{
    for (size_t i = 0; i < disk.count; i++)
        if (disk.files[i].inode == inode)
            return &disk.files[i].size;
    assert_true(disk.count < CL_LENGTH(disk.files));
    disk.files[disk.count] = (synced_file){inode, 0};
    return &disk.files[disk.count++].size;
}

/* These two take the place of the C library's. */
int fdatasync(int fd)
{
    struct stat file, durable;

    if (++disk.syncs == disk.failing_sync) {
        errno = EIO;
        return -1;
    }
    assert_int_equal(fstat(fd, &file), 0);
    *synced_size(file.st_ino) = file.st_size;
    if (stat(in_log("durable"), &durable) == 0 && durable.st_ino == file.st_ino)
        assert_int_equal(pread(fd, disk.durable, sizeof(disk.durable), 0), sizeof(disk.durable));
    return 0;
}

int fsync(int fd)
{
    return fdatasync(fd);
}

static void overwrite(const char *path, const void *bytes, size_t size, off_t offset)
{
    int fd = open(path, O_WRONLY);

    assert_int_equal(pwrite(fd, bytes, size, offset), size);
    close(fd);
}

static void cut_power(uint64_t *seed)
{
    glob_t segments;

    assert_int_equal(glob(in_log("*.frames"), 0, NULL, &segments), 0);
    for (size_t i = 0; i < segments.gl_pathc; i++) {
        struct stat file;

        assert_int_equal(stat(segments.gl_pathv[i], &file), 0);
        for (off_t at = *synced_size(file.st_ino); at < file.st_size;
             at += 1 + random_below(seed, 99))
            overwrite(segments.gl_pathv[i], "?", 1, at);
    }
    globfree(&segments);
    overwrite(in_log("durable"), disk.durable, sizeof(disk.durable), 0);
}

static int make_folder(void **state)
{
    const char *parent = getenv("TMPDIR");

    (void)state;
    memset(&disk, 0, sizeof(disk));
    (void)snprintf(folder, sizeof(folder), "%s/test_log.XXXXXX", parent ? parent : "/tmp");
    return mkdtemp(folder) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *file, int type, struct FTW *walk)
{
    (void)file, (void)type, (void)walk;
    return remove(path);
}

static int remove_folder(void **state)
{
    (void)state;
    return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* ---- Transactions whose contents follow from their index ---- */

static size_t row_count(size_t index)
{
    return index % 7 == 3 ? 150 : 1 + index % 3;
}

static int64_t time_of(size_t index)
{
    return (int64_t)index * 10 - (index % 5 == 4 ? 35 : 0);
}

static void add_rows(stream *out, size_t index)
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

static void send_transaction(stream *out, size_t index)
{
    cl_writer_begin(&out->writer, 7, false, 0);
    add_rows(out, index);
    assert_true(cl_writer_end(&out->writer, (cl_head){.kind = CL_FRAME_COMMIT,
                                                      .lsn = LSN(index),
                                                      .has_time = true,
                                                      .time = time_of(index),
                                                      .context = "{\"by\":1}"}));
}

/* Takes the frame at `*at` of a stream. */
static cl_span next_frame(const stream *in, size_t *at)
{
    cl_span rest = {in->bytes.data + *at, in->bytes.size - *at};
    cl_envelope envelope;

    assert_int_equal(cl_envelope_open(rest, &envelope), CL_ENVELOPE_WHOLE);
    *at += envelope.extent + 1;
    return (cl_span){rest.data, envelope.extent};
}

static void append_all(changelog_writer *writer, stream *in, size_t at)
{
    while (at < in->bytes.size) {
        cl_span frame = next_frame(in, &at);

        expect_ok(changelog_writer_append(writer, frame.data, frame.size, NULL));
    }
    in->bytes.size = 0;
}

static changelog_writer *open_writer(const char *segment_size)
{
    changelog_writer *writer;

    expect_ok(changelog_writer_open(folder, &writer, NULL));
    expect_ok(changelog_writer_set(writer, "segment-size", segment_size, NULL));
    return writer;
}

static void write_log(size_t count, const char *segment_size)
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

/* Checks the transactions from `*index` on, and returns the status that ended them. */
static changelog_status read_on(changelog_reader *reader, size_t *index)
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

static changelog_reader *open_reader(unsigned flags)
{
    changelog_reader *reader = changelog_reader_new();

    expect_ok(changelog_reader_add_log(reader, folder, flags, NULL));
    return reader;
}

static changelog_status read_log(size_t *index)
{
    changelog_reader *reader = open_reader(0);
    changelog_status status;

    changelog_reader_resume(reader, *index * 100);
    status = read_on(reader, index);
    changelog_reader_free(reader);
    return status;
}

/* ---- Tests ---- */

/* Appends a connection's frames until it breaks; false if a sync failed. */
static bool receive(changelog_writer *writer, uint64_t *seed, changelog_reader *follower,
                    size_t *seen)
{
    size_t stored = changelog_writer_position(writer) / 100;
    size_t first = stored - random_below(seed, CL_MIN(stored, 8) + 1);
    changelog_status status = CHANGELOG_OK;
    stream server;

    stream_open(&server, 1024, true);
    for (size_t index = first; index < CL_MIN(first + 20, TRANSACTIONS); index++)
        send_transaction(&server, index);
    for (size_t at = 0; at < server.bytes.size && !status && random_below(seed, 30);) {
        cl_span frame = next_frame(&server, &at);
        char position[24];

        status = changelog_writer_append(writer, frame.data, frame.size, NULL);
        if (status == CHANGELOG_OK && random_below(seed, 6) == 0) {
            (void)snprintf(position, sizeof(position), "%" PRIu64,
                           changelog_writer_position(writer));
            expect_ok(changelog_writer_set_note(writer, "position", position, NULL));
            status = changelog_writer_sync(writer, 0, NULL);
        }
        assert_int_equal(read_on(follower, seen), CHANGELOG_AGAIN);
        assert_int_equal(*seen * 100, changelog_writer_durable(writer));
    }
    stream_close(&server);
    return status == CHANGELOG_OK;
}

static void a_follower_sees_exactly_what_survives(void **state)
{
    for (uint64_t round = 1; round <= 8; round++) {
        changelog_writer *writer = open_writer("3kB");
        changelog_reader *follower = open_reader(CHANGELOG_FOLLOW);
        uint64_t seed = round;
        size_t seen = 0;

        while (seen < TRANSACTIONS) {
            uint64_t confirmed;
            const char *note;
            bool sound;

            disk.failing_sync = disk.syncs + 1 + (unsigned)random_below(&seed, 60);
            sound = receive(writer, &seed, follower, &seen);
            disk.failing_sync = 0;
            if (sound && random_below(&seed, 2))
                continue;
            if (!sound)
                assert_int_equal(changelog_writer_sync(writer, 0, NULL), CHANGELOG_ERROR_IO);
            confirmed = changelog_writer_durable(writer);
            changelog_writer_close(writer);
            cut_power(&seed);
            writer = open_writer("3kB");
            note = changelog_writer_note(writer, "position");
            assert_int_equal(changelog_writer_position(writer), confirmed);
            assert_int_equal(note ? strtoull(note, NULL, 10) : 0, confirmed);
        }
        assert_int_equal(changelog_reader_wait(follower, 0, NULL), CHANGELOG_AGAIN);
        changelog_reader_free(follower);
        changelog_writer_close(writer);
        seen = 0;
        assert_int_equal(read_log(&seen), CHANGELOG_END);
        assert_int_equal(seen, TRANSACTIONS);
        assert_int_equal(remove_folder(state) + make_folder(state), 0);
    }
}

static void one_sync_serves_many_transactions(void **state)
{
    changelog_writer *writer = open_writer("16MB");
    changelog_reader *follower = open_reader(CHANGELOG_FOLLOW);
    size_t seen = 0;
    stream server;

    (void)state;
    assert_int_equal(read_on(follower, &seen), CHANGELOG_AGAIN);
    stream_open(&server, 1024, true);
    for (size_t index = 0; index < TRANSACTIONS; index++)
        send_transaction(&server, index);
    disk.syncs = 0;
    append_all(writer, &server, 0);
    assert_int_equal(changelog_reader_wait(follower, 1, NULL), CHANGELOG_AGAIN);
    expect_ok(changelog_writer_sync(writer, 0, NULL));
    expect_ok(changelog_writer_sync(writer, 0, NULL));
    expect_ok(changelog_reader_wait(follower, -1, NULL));
    assert_int_equal(disk.syncs, 2);
    expect_ok(changelog_writer_sync(writer, LSN(TRANSACTIONS), NULL));
    assert_int_equal(disk.syncs, 3);
    changelog_reader_free(follower);
    changelog_writer_close(writer);
    stream_close(&server);
}

static void every_position_and_time_is_found(void **state)
{
    changelog_log *log;

    (void)state;
    write_log(40, "1kB");
    for (size_t first = 0; first <= 41; first++) {
        size_t index = first;

        assert_int_equal(read_log(&index), first <= 40 ? CHANGELOG_END : CHANGELOG_ERROR_ORDER);
        assert_int_equal(index, CL_MAX(first, 40));
    }
    expect_ok(changelog_log_open(folder, &log, NULL));
    assert_int_equal(changelog_log_get(log, CHANGELOG_LOG_FIRST_LSN), LSN(0));
    assert_int_equal(changelog_log_get(log, CHANGELOG_LOG_LAST_TIME), time_of(38));
    for (int64_t time = -5; time <= 400; time += 5) {
        size_t index = 0;
        uint64_t lsn;

        while (index < 40 && time_of(index) < time)
            index++;
        expect_ok(changelog_log_find_time(log, time, &lsn, NULL));
        assert_int_equal(lsn, index * 100);
    }
    changelog_log_close(log);
}

/* Appends a transaction's rows as the frames of a reload, without its commit. */
static void append_reload(changelog_writer *writer, size_t index)
{
    size_t at = 0;
    stream copy;

    stream_open(&copy, 1024, true);
    copy.writer.options.repeat_schemas = true;
    cl_writer_begin(&copy.writer, 0, false, 0);
    add_rows(&copy, index);
    assert_true(cl_writer_flush(&copy.writer));
    next_frame(&copy, &at);
    append_all(writer, &copy, at);
    stream_close(&copy);
}

static void reloads_stand_between_transactions(void **state)
{
    changelog_writer *writer = open_writer("2kB");
    size_t index;
    size_t at = 0;
    cl_span start;
    stream server;

    (void)state;
    stream_open(&server, 1024, true);
    for (index = 0; index < 21; index++) {
        append_reload(writer, 3);
        expect_ok(changelog_writer_start(writer, "1", "shop", "slot", "15", "UTF8", NULL));
        stream_reconnect(&server);
        if (index % 5 == 0) {
            append_reload(writer, index);
            expect_ok(changelog_writer_commit(writer, LSN(index), 0, NULL));
        } else {
            send_transaction(&server, index);
            append_all(writer, &server, 0);
        }
    }
    expect_ok(changelog_writer_sync(writer, 0, NULL));
    assert_int_equal(changelog_writer_durable(writer), LSN(19));

    /* This one is no repeat, although the log has reached its position. */
    send_transaction(&server, 20);
    start = next_frame(&server, &at);
    expect_ok(changelog_writer_append(writer, start.data, start.size, NULL));
    assert_int_equal(
        changelog_writer_append(writer, server.bytes.data + at, server.bytes.size - at - 1, NULL),
        CHANGELOG_ERROR_ORDER);
    changelog_writer_close(writer);
    stream_close(&server);
    index = 0;
    assert_int_equal(read_log(&index), CHANGELOG_END);
    assert_int_equal(index, 21);
}

static void a_huge_description_is_carried_over(void **state)
{
    static const uint8_t fill[3 << 20];
    changelog_writer *writer = open_writer("1");
    size_t index = 1;
    cl_description table;
    stream server;

    (void)state;
    stream_open(&server, 1 << 20, true);
    table = describe(&server.arena, 1000, "t", server.table.kinds, server.table.columns);
    table.columns[2].fill = cl_string(CL_BIN, (cl_span){fill, sizeof(fill)});
    server.description.size = 0;
    cl_description_write(&server.description, &table);
    server.table.description = cl_buffer_span(&server.description);
    send_transaction(&server, 0);
    send_transaction(&server, 1);
    append_all(writer, &server, 0);
    expect_ok(changelog_writer_sync(writer, 0, NULL));
    changelog_writer_close(writer);
    stream_close(&server);
    assert_int_equal(read_log(&index), CHANGELOG_END);
    assert_int_equal(index, 2);
}

static void expect_damage(void)
{
    size_t index = 0;

    assert_int_equal(read_log(&index), CHANGELOG_ERROR_DAMAGED);
}

static void every_flipped_or_lost_byte_is_announced(void **state)
{
    glob_t segments;

    (void)state;
    write_log(5, "100");
    assert_int_equal(glob(in_log("*.frames"), 0, NULL, &segments), 0);
    assert_true(segments.gl_pathc > 2);
    for (size_t i = 0; i < segments.gl_pathc; i++) {
        const char *path = segments.gl_pathv[i];
        int fd = open(path, O_RDONLY);
        uint8_t bytes[8192];
        ssize_t size = read(fd, bytes, sizeof(bytes));

        close(fd);
        assert_in_range(size, 1, sizeof(bytes) - 1);
        for (ssize_t at = 0; at < size; at++) {
            overwrite(path, &(uint8_t){bytes[at] ^ (1 << at % 8)}, 1, at);
            expect_damage();
            assert_int_equal(truncate(path, at), 0);
            expect_damage();
            overwrite(path, bytes, (size_t)size, 0);
        }
    }
    globfree(&segments);
}

static void every_flipped_or_lost_byte_of_a_position_is_announced(void **state)
{
    static const char *const filters[] = {"exclude-columns", "t(c2)", NULL};
    changelog_subscriber *subscriber;
    uint8_t bytes[200];
    ssize_t size;
    int fd;

    (void)state;
    write_log(5, "100");
    expect_ok(changelog_subscriber_open(folder, "s", CHANGELOG_CREATE, filters, &subscriber, NULL));
    expect_ok(changelog_subscriber_acknowledge(subscriber, LSN(2), NULL));
    changelog_subscriber_close(subscriber);
    fd = open(in_log("subscribers/s.position"), O_RDWR);
    size = read(fd, bytes, sizeof(bytes));
    assert_in_range(size, 1, sizeof(bytes) - 1);
    for (ssize_t bit = 0; bit < 9 * size; bit++) {
        if (bit % 9 == 8)
            assert_int_equal(ftruncate(fd, bit / 9), 0);
        else
            assert_int_equal(pwrite(fd, &(uint8_t){bytes[bit / 9] ^ (1 << bit % 9)}, 1, bit / 9),
                             1);
        assert_int_equal(
            changelog_subscriber_open(folder, "s", CHANGELOG_CREATE, NULL, &subscriber, NULL),
            CHANGELOG_ERROR_DAMAGED);
        assert_int_equal(pwrite(fd, bytes, (size_t)size, 0), size);
    }
    close(fd);
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, make_folder, remove_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(a_follower_sees_exactly_what_survives),
        IN_FOLDER(one_sync_serves_many_transactions),
        IN_FOLDER(every_position_and_time_is_found),
        IN_FOLDER(reloads_stand_between_transactions),
        IN_FOLDER(a_huge_description_is_carried_over),
        IN_FOLDER(every_flipped_or_lost_byte_is_announced),
        IN_FOLDER(every_flipped_or_lost_byte_of_a_position_is_announced),
    };

    return cmocka_run_group_tests_name("log", tests, NULL, NULL);
}
