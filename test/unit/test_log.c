/* What a log reads back: from any position, across reloads and segments, and when damaged. */
#include "sample_log.h"

#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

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
        IN_FOLDER(every_position_and_time_is_found),
        IN_FOLDER(reloads_stand_between_transactions),
        IN_FOLDER(a_huge_description_is_carried_over),
        IN_FOLDER(every_flipped_or_lost_byte_is_announced),
        IN_FOLDER(every_flipped_or_lost_byte_of_a_position_is_announced),
    };

    return cmocka_run_group_tests_name("log", tests, NULL, NULL);
}
