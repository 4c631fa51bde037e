/* What a log keeps and shows under reconnections, failing syncs and power cuts. */
#include "sample_log.h"

#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define TRANSACTIONS 120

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

static int make_disk(void **state)
{
    memset(&disk, 0, sizeof(disk));
    return make_folder(state);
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
        assert_int_equal(remove_folder(state) + make_disk(state), 0);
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

#define ON_DISK(test) cmocka_unit_test_setup_teardown(test, make_disk, remove_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_DISK(a_follower_sees_exactly_what_survives),
        ON_DISK(one_sync_serves_many_transactions),
    };

    return cmocka_run_group_tests_name("log_sync", tests, NULL, NULL);
}
