/*
 * The file holds two copies of one record. A write changes one copy, syncs, and then changes the
 * other; the next begins with that other. So one copy is always intact on disk, and two equal
 * copies show a reader that their contents are durable.
 */
#include "lib/log/durable.h"

#include "lib/log/record.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define COPY_SIZE ((size_t)4096)
#define FIELDS 9
/* A read can overlap the writes of both copies, but not again and again. */
#define ATTEMPTS 10

static cl_span encode(cl_buffer *out, const cl_durable *state)
{
    cl_record_begin(out, "durable", FIELDS);
    cl_pack_uint(out, state->generation);
    cl_pack_uint(out, state->segment);
    cl_pack_uint(out, state->size);
    cl_pack_uint(out, state->last_lsn);
    cl_pack_time(out, state->latest_time);
    cl_pack_uint(out, state->complete);
    cl_pack_uint(out, state->notes);
    cl_pack_name(out, state->system);
    cl_pack_name(out, state->database);
    return cl_record_seal(out);
}

static cl_cursor decode(cl_span file, size_t copy, cl_durable *state)
{
    size_t begin = CL_MIN(copy * COPY_SIZE, file.size);
    cl_arena arena = {0};
    cl_cursor in =
        cl_record_open((cl_span){file.data + begin, file.size - begin}, "durable", FIELDS, &arena);

    state->generation = cl_read_uint(&in, UINT64_MAX);
    state->segment = cl_read_uint(&in, UINT64_MAX);
    state->size = cl_read_uint(&in, INT64_MAX);
    state->last_lsn = cl_read_uint(&in, UINT64_MAX);
    state->latest_time = cl_read_time(&in);
    state->complete = cl_read_uint(&in, UINT64_MAX);
    state->notes = cl_read_uint(&in, UINT64_MAX);
    (void)snprintf(state->system, sizeof(state->system), "%s", cl_read_name(&in, &arena));
    (void)snprintf(state->database, sizeof(state->database), "%s", cl_read_name(&in, &arena));
    cl_arena_free(&arena);
    return in;
}

changelog_status cl_durable_create(const cl_folder *log, const cl_durable *state,
                                   changelog_error *error)
{
    uint8_t file[2 * COPY_SIZE] = {0};
    cl_buffer out = {0};
    cl_span record = encode(&out, state);

    for (size_t copy = 0; record.size && copy < 2; copy++)
        memcpy(file + copy * COPY_SIZE, record.data, record.size);
    cl_buffer_free(&out);
    if (!record.size)
        return cl_fail_memory(error);
    return cl_folder_replace(log, CL_DURABLE_FILE, (cl_span){file, sizeof(file)}, false, error);
}

changelog_status cl_durable_open(const cl_folder *log, int flags, int *fd, changelog_error *error)
{
    *fd = openat(log->fd, CL_DURABLE_FILE, flags | O_CLOEXEC);
    if (*fd >= 0)
        return CHANGELOG_OK;
    if (errno != ENOENT)
        return cl_folder_fail(log, "open", CL_DURABLE_FILE, error);
    return cl_fail(error, CHANGELOG_ERROR_FOREIGN,
                   "Name a folder that changelog capture writes. To read other files of frames, "
                   "name the files, oldest first.",
                   "\"%s\" is a directory but not a log: it has no file \"" CL_DURABLE_FILE "\"",
                   log->path);
}

changelog_status cl_durable_write(const cl_folder *log, int fd, cl_durable *state,
                                  changelog_error *error)
{
    size_t first = ++state->generation % 2;
    cl_buffer out = {0};
    cl_span record = encode(&out, state);
    changelog_status status = record.size ? CHANGELOG_OK : cl_fail_memory(error);

    if (record.size && !(cl_write_at(fd, record, first * COPY_SIZE) && fdatasync(fd) == 0 &&
                         cl_write_at(fd, record, (1 - first) * COPY_SIZE)))
        status = cl_folder_fail(log, "write", CL_DURABLE_FILE, error);
    cl_buffer_free(&out);
    return status;
}

/* Where one copy is unreadable, both results are the other. */
static changelog_status read_copies(const cl_folder *log, int fd, cl_durable copies[2], bool *both,
                                    changelog_error *error)
{
    cl_cursor in[2];

    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        cl_buffer file = {0};
        bool done = cl_read_at(fd, &file, 2 * COPY_SIZE, 0);

        for (size_t copy = 0; done && copy < 2; copy++)
            in[copy] = decode(cl_buffer_span(&file), copy, &copies[copy]);
        cl_buffer_free(&file);
        if (!done)
            return cl_folder_fail(log, "read", CL_DURABLE_FILE, error);
        if (in[0].fault != CL_FAULT_MALFORMED || in[1].fault != CL_FAULT_MALFORMED)
            break;
    }
    *both = !in[0].fault && !in[1].fault;
    for (size_t copy = 0; copy < 2; copy++) {
        if (in[copy].fault == CL_FAULT_MALFORMED && !in[1 - copy].fault)
            copies[copy] = copies[1 - copy];
        else
            CL_TRY(cl_record_check(&in[copy], log, CL_DURABLE_FILE, CL_RESTORE_HINT, error));
    }
    return CHANGELOG_OK;
}

static changelog_status read_state(const cl_folder *log, int fd, bool leave_sync_to_writer,
                                   cl_durable *state, changelog_error *error)
{
    cl_durable copies[2] = {{0}};
    bool both = false;
    size_t newer;

    CL_TRY(read_copies(log, fd, copies, &both, error));
    newer = copies[1].generation > copies[0].generation;
    if (both && (leave_sync_to_writer || copies[0].generation == copies[1].generation)) {
        *state = copies[1 - newer];
        return CHANGELOG_OK;
    }
    /* A file system that cannot sync is read-only, and has nothing to lose. */
    if (fdatasync(fd) != 0 && errno != EROFS && errno != EINVAL)
        return cl_folder_fail(log, "sync", CL_DURABLE_FILE, error);
    *state = copies[newer];
    return CHANGELOG_OK;
}

changelog_status cl_durable_read(const cl_folder *log, int fd, cl_durable *state,
                                 changelog_error *error)
{
    return read_state(log, fd, false, state, error);
}

changelog_status cl_durable_refresh(const cl_folder *log, int fd, cl_durable *state,
                                    changelog_error *error)
{
    cl_durable found = {0};

    CL_TRY(read_state(log, fd, true, &found, error));
    if (found.generation > state->generation)
        *state = found;
    return CHANGELOG_OK;
}

changelog_status cl_durable_load(const cl_folder *log, cl_durable *state, changelog_error *error)
{
    changelog_status status;
    int fd;

    CL_TRY(cl_durable_open(log, O_RDONLY, &fd, error));
    status = cl_durable_read(log, fd, state, error);
    cl_close(&fd);
    return status;
}

static const char *notes_file(uint64_t generation)
{
    return generation % 2 ? "notes.1" : "notes.0";
}

changelog_status cl_notes_write(const cl_folder *log, cl_durable *state, const cl_pairs *notes,
                                changelog_error *error)
{
    cl_buffer out = {0};
    changelog_status status;

    cl_record_begin(&out, "notes", 2);
    cl_pack_uint(&out, ++state->notes);
    cl_pairs_write(&out, notes);
    status = cl_record_store(&out, log, notes_file(state->notes), false, error);
    cl_buffer_free(&out);
    return status;
}

changelog_status cl_notes_read(const cl_folder *log, const cl_durable *state, cl_pairs *notes,
                               changelog_error *error)
{
    const char *name = notes_file(state->notes);
    cl_buffer file = {0};
    cl_arena arena = {0};
    changelog_status status;

    if (state->notes == 0)
        return CHANGELOG_OK;
    status = cl_folder_read(log, name, &file, error);
    if (status >= 0) {
        cl_cursor in = cl_record_open(cl_buffer_span(&file), "notes", 2, &arena);

        if (cl_read_uint(&in, UINT64_MAX) != state->notes)
            cl_malformed(&in, "it is from another moment than the rest of the log");
        cl_pairs_read(&in, &arena, notes);
        if (status == CHANGELOG_END)
            in.problem = "it is missing";
        status = cl_record_check(&in, log, name, CL_RESTORE_HINT, error);
    }
    cl_buffer_free(&file);
    cl_arena_free(&arena);
    return status;
}
