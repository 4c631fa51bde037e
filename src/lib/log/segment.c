#include "lib/log/segment.h"

#include "lib/log/record.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define LABEL_FIELDS 6
#define PACKED_FIELDS 2

cl_segment_name cl_segment_name_of(uint64_t id)
{
    cl_segment_name name;

    (void)snprintf(name.text, sizeof(name.text), "%016" PRIX64 ".frames", id);
    return name;
}

bool cl_segment_id_of(const char *name, uint64_t *id)
{
    *id = strtoull(name, NULL, 16);
    return strcmp(name, cl_segment_name_of(*id).text) == 0;
}

cl_span cl_label_write(cl_buffer *out, const cl_label *label)
{
    cl_record_begin(out, "segment", LABEL_FIELDS + (label->former_size ? PACKED_FIELDS : 0));
    cl_pack_uint(out, label->id);
    cl_pack_time(out, label->created);
    cl_pack_time(out, label->latest_time);
    cl_pack_uint(out, label->previous_size);
    cl_pack_uint(out, label->last_offset);
    cl_pack_time(out, label->last_time);
    if (label->former_size) {
        cl_pack_uint(out, label->former_size);
        cl_pack_wide_uint(out, label->packed_size);
    }
    return cl_record_seal(out);
}

static cl_cursor read_label(cl_span bytes, uint64_t id, cl_label *label)
{
    cl_arena arena = {0};
    cl_cursor in = cl_record_open(bytes, "segment", LABEL_FIELDS, &arena);

    label->id = cl_read_uint(&in, UINT64_MAX);
    label->created = cl_read_time(&in);
    label->latest_time = cl_read_time(&in);
    label->previous_size = cl_read_uint(&in, INT64_MAX);
    label->last_offset = cl_read_uint(&in, label->previous_size);
    label->last_time = cl_read_time(&in);
    label->former_size = label->packed_size = 0;
    if (cl_peek(&in) == CL_TOKEN_INT) {
        label->former_size = cl_read_uint(&in, INT64_MAX);
        label->packed_size = cl_read_uint(&in, INT64_MAX);
    }
    if (label->id != id)
        cl_malformed(&in, "it was written under another name");
    cl_arena_free(&arena);
    return in;
}

changelog_status cl_segment_open(const cl_folder *log, uint64_t id, int flags, int *fd,
                                 cl_label *label, changelog_error *error)
{
    cl_segment_name name = cl_segment_name_of(id);
    cl_buffer bytes = {0};
    changelog_status status;

    *fd = openat(log->fd, name.text, flags | O_CLOEXEC);
    if (*fd < 0)
        return errno == ENOENT ? CHANGELOG_END : cl_folder_fail(log, "open", name.text, error);
    if (cl_read_at(*fd, &bytes, CL_LARGEST_LABEL, 0)) {
        cl_cursor in = read_label(cl_buffer_span(&bytes), id, label);

        status = cl_record_check(&in, log, name.text, CL_RESTORE_HINT, error);
    } else {
        status = cl_folder_fail(log, "read", name.text, error);
    }
    cl_buffer_free(&bytes);
    if (status != CHANGELOG_OK)
        cl_close(fd);
    return status;
}

changelog_status cl_segment_label(const cl_folder *log, uint64_t id, cl_label *label,
                                  changelog_error *error)
{
    int fd;

    CL_TRY(cl_segment_open(log, id, O_RDONLY, &fd, label, error));
    cl_close(&fd);
    return CHANGELOG_OK;
}

typedef struct listing {
    const cl_durable *state;
    cl_buffer found;
} listing;

static changelog_status add_segment(const cl_folder *log, const char *name, void *context,
                                    changelog_error *error)
{
    listing *list = context;
    cl_segment segment;
    struct stat file;

    if (!cl_segment_id_of(name, &segment.id) || segment.id > list->state->segment)
        return CHANGELOG_OK;
    if (fstatat(log->fd, name, &file, 0) != 0)
        return errno == ENOENT ? CHANGELOG_OK : cl_folder_fail(log, "open", name, error);
    segment.size = segment.id == list->state->segment ? list->state->size : (uint64_t)file.st_size;
    segment.written = cl_micros_of(file.st_mtim);
    cl_buffer_append(&list->found, &segment, sizeof(segment));
    return list->found.failed ? cl_fail_memory(error) : CHANGELOG_OK;
}

static int compare_ids(const void *a, const void *b)
{
    uint64_t first = ((const cl_segment *)a)->id;
    uint64_t second = ((const cl_segment *)b)->id;

    return (first > second) - (first < second);
}

changelog_status cl_segments_list(const cl_folder *log, const cl_durable *state,
                                  cl_segments *segments, changelog_error *error)
{
    listing list = {.state = state};
    changelog_status status = cl_folder_each(log, add_segment, &list, error);

    *segments =
        (cl_segments){(cl_segment *)list.found.data, list.found.size / sizeof(cl_segment), 0};
    if (status == CHANGELOG_OK && segments->count)
        qsort(segments->each, segments->count, sizeof(cl_segment), compare_ids);
    if (status == CHANGELOG_OK &&
        (!segments->count || segments->each[segments->count - 1].id != state->segment))
        status = CHANGELOG_END;
    if (status != CHANGELOG_OK)
        cl_segments_free(segments);
    for (size_t i = 0; i < segments->count; i++)
        segments->bytes += segments->each[i].size;
    return status;
}

changelog_status cl_segments_load(const cl_folder *log, cl_durable *state, cl_segments *segments,
                                  changelog_error *error)
{
    CL_TRY(cl_durable_load(log, state, error));
    for (;;) {
        uint64_t last = state->segment;
        changelog_status status = cl_segments_list(log, state, segments, error);

        if (status != CHANGELOG_END)
            return status;
        CL_TRY(cl_durable_load(log, state, error));
        if (state->segment == last)
            return cl_fail_missing_segment(log, last, error);
    }
}

void cl_segments_free(cl_segments *segments)
{
    free(segments->each);
    *segments = (cl_segments){0};
}

size_t cl_segments_find(const cl_segments *segments, uint64_t position)
{
    size_t index = segments->count - 1;

    while (index > 0 && segments->each[index].id > position)
        index--;
    return index;
}

changelog_status cl_check_position(const cl_folder *log, const cl_durable *state,
                                   const cl_segments *segments, uint64_t position,
                                   changelog_error *error)
{
    if (position < segments->each[0].id)
        return cl_fail(error, CHANGELOG_ERROR_INCOMPLETE,
                       "Those changes are lost to this reader. Go on from the log's start "
                       "(changelog subscribers move), and reload its tables (changelog "
                       "resnapshot).",
                       "position " CL_LSN_FORMAT " has fallen off the end of log \"%s\": "
                       "retention has removed the transactions up to " CL_LSN_FORMAT,
                       CL_LSN_ARGUMENTS(position), log->path,
                       CL_LSN_ARGUMENTS(segments->each[0].id));
    if (position > state->last_lsn)
        return cl_fail(error, CHANGELOG_ERROR_ORDER,
                       "Check that the position is from this log, and that the log was not "
                       "replaced by an older copy.",
                       "position " CL_LSN_FORMAT " lies beyond log \"%s\", whose last transaction "
                       "is at " CL_LSN_FORMAT,
                       CL_LSN_ARGUMENTS(position), log->path, CL_LSN_ARGUMENTS(state->last_lsn));
    return CHANGELOG_OK;
}

changelog_status cl_fail_missing_segment(const cl_folder *log, uint64_t id, changelog_error *error)
{
    return cl_fail(error, CHANGELOG_ERROR_DAMAGED, CL_RESTORE_HINT,
                   "log \"%s\" is damaged: segment %s is missing", log->path,
                   cl_segment_name_of(id).text);
}

changelog_status cl_fail_stale_durable(const cl_folder *log, changelog_error *error)
{
    return cl_fail(error, CHANGELOG_ERROR_DAMAGED,
                   "Restore a copy that was made at one moment, or while capture was stopped.",
                   "log \"%s\" is damaged: its file \"" CL_DURABLE_FILE
                   "\" is older than its segments",
                   log->path);
}
