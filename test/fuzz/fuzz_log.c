/*
 * The input is a log's files, joined. Each file begins with a record that says which it is. The log
 * is read, searched and subscribed to, and then a writer appends the input's frames to it.
 */
#include "fuzz.h"

#include "lib/log/record.h"
#include "lib/log/segment.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#define DURABLE_COPY 4096

/* These two take the place of the C library's, for speed. */
int fdatasync(int fd)
{
    return fd < 0 ? -1 : 0;
}

int fsync(int fd)
{
    return fdatasync(fd);
}

/* False if the frame begins no file. */
static bool name_file(cl_span frame, char name[NAME_MAX])
{
    static const char *const types[] = {"segment", "notes", "subscriber", "durable"};
    cl_arena arena = {0};
    size_t type = 0;
    uint64_t number = 0;

    for (; type < CL_LENGTH(types); type++) {
        cl_cursor in = cl_record_open(frame, types[type], 0, &arena);

        if (!in.fault) {
            number = cl_read_uint(&in, UINT64_MAX);
            break;
        }
    }
    cl_arena_free(&arena);
    (void)snprintf(name, NAME_MAX, "%s",
                   type == 0   ? cl_segment_name_of(number).text
                   : type == 1 ? (number % 2 ? "notes.1" : "notes.0")
                   : type == 2 ? "subscribers/s.position"
                               : "durable");
    return type < CL_LENGTH(types);
}

static void store(int folder, const char *name, cl_span bytes)
{
    bool is_durable = strcmp(name, "durable") == 0;
    int fd = openat(folder, name, O_WRONLY | O_CREAT, 0600);
    off_t end = lseek(fd, 0, SEEK_END);

    REQUIRE(pwrite(fd, bytes.data, bytes.size, is_durable && end ? DURABLE_COPY : end) >= 0);
    close(fd);
}

static void make_log(const char *path, cl_span input)
{
    int folder = open(path, O_RDONLY | O_DIRECTORY);
    const uint8_t *begin = input.data;
    char name[NAME_MAX] = "other";
    char next[NAME_MAX];
    cl_envelope envelope;
    cl_span frame;

    REQUIRE(mkdirat(folder, "subscribers", 0700) == 0);
    while (take_frame(&input, &envelope, &frame)) {
        if (name_file(frame, next)) {
            store(folder, name, (cl_span){begin, (size_t)(frame.data - begin)});
            memcpy(name, next, sizeof(name));
            begin = frame.data;
        }
    }
    store(folder, name, (cl_span){begin, (size_t)(input.data - begin)});
    close(folder);
}

static changelog_status read_from(const char *path, uint64_t position, digest *seen)
{
    changelog_reader *reader = changelog_reader_new();
    changelog_status status;

    changelog_reader_resume(reader, seen->lsn = position);
    status = changelog_reader_add_log(reader, path, 0, NULL);
    if (status == CHANGELOG_OK)
        status = consume_changes(reader, seen);
    changelog_reader_free(reader);
    return status;
}

static void search(const char *path)
{
    changelog_log *log;
    uint64_t lsn;

    if (changelog_log_open(path, &log, NULL) != CHANGELOG_OK)
        return;
    for (int figure = 0; figure <= CHANGELOG_LOG_SUBSCRIBERS; figure++)
        changelog_log_get(log, (changelog_log_figure)figure);
    changelog_log_note(log, "slot");
    changelog_log_subscriber(log, 0);
    if (changelog_log_find_time(log, changelog_log_get(log, CHANGELOG_LOG_LAST_TIME), &lsn, NULL) ==
        CHANGELOG_OK)
        read_from(path, lsn, &(digest){0});
    changelog_log_close(log);
}

static void subscribe(const char *path)
{
    changelog_reader *reader = changelog_reader_new();
    changelog_subscriber *subscriber;

    if (changelog_subscriber_open(path, "s", CHANGELOG_CREATE, NULL, &subscriber, NULL) ==
            CHANGELOG_OK &&
        changelog_reader_subscribe(reader, subscriber, 0, NULL) == CHANGELOG_OK) {
        consume_changes(reader, &(digest){0});
        changelog_subscriber_acknowledge(subscriber, changelog_reader_position(reader), NULL);
    }
    changelog_subscriber_close(subscriber);
    changelog_reader_free(reader);
}

/* Syncing each frame leaves the packing to the segment's end. */
typedef enum packing { NEVER, AT_ONCE, LATER } packing;

static changelog_status append(const char *path, cl_span input, packing when, const char *max_size)
{
    changelog_status status = CHANGELOG_OK;
    changelog_writer *writer;
    cl_envelope envelope;
    cl_span frame;

    if (changelog_writer_open(path, &writer, NULL) != CHANGELOG_OK)
        return CHANGELOG_ERROR_IO;
    changelog_writer_set(writer, "segment-size", "1kB", NULL);
    changelog_writer_set(writer, "max-size", max_size, NULL);
    changelog_writer_set(writer, "pack", when == NEVER ? "off" : "on", NULL);
    while (status == CHANGELOG_OK && take_frame(&input, &envelope, &frame)) {
        if (envelope.kind < CL_FRAME_FIRST_SKIPPABLE)
            status = changelog_writer_append(writer, frame.data, frame.size, NULL);
        if (when == LATER && status == CHANGELOG_OK)
            status = changelog_writer_sync(writer, 0, NULL);
    }
    if (status == CHANGELOG_OK && changelog_writer_sync(writer, 0, NULL) == CHANGELOG_OK) {
        while (changelog_writer_pack(writer, NULL) == CHANGELOG_OK)
            continue;
        changelog_writer_trim(writer, NULL);
    }
    changelog_writer_close(writer);
    return status;
}

static int remove_entry(const char *path, const struct stat *file, int type, struct FTW *walk)
{
    (void)file, (void)type;
    return walk->level ? remove(path) : 0;
}

static void empty(const char *path)
{
    REQUIRE(nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS) == 0);
}

/* In a new log, the frames are no repeats. Packing must not change what a reader gets. */
static void compare_packings(const char *path, cl_span input)
{
    bool is_sound = false;
    digest plain = {0};

    for (packing when = NEVER; when <= LATER; when++) {
        digest seen = {0};

        empty(path);

        changelog_status appended = append(path, input, when, "off");
        changelog_status ended = read_from(path, 0, &seen);
        if (when == NEVER) {
            is_sound = appended == CHANGELOG_OK && ended == CHANGELOG_END;
            plain = seen;
        }
        REQUIRE(!is_sound || (ended == CHANGELOG_END && seen.checksum == plain.checksum));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *parent = getenv("TMPDIR");
    cl_span input = {data, size};
    char path[PATH_MAX];

    (void)snprintf(path, sizeof(path), "%s/fuzz_log.XXXXXX", parent ? parent : "/tmp");
    REQUIRE(mkdtemp(path));
    make_log(path, input);
    read_from(path, 0, &(digest){0});
    search(path);
    subscribe(path);
    append(path, input, LATER, "4kB");
    compare_packings(path, input);
    empty(path);
    REQUIRE(rmdir(path) == 0);
    return 0;
}
