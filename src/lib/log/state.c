/* A look at a log as a whole: its extent, its notes, and how far behind each subscriber is. */
#include "lib/log/search.h"
#include "lib/log/subscriber_file.h"

#include <stdlib.h>

/* Each further attempt needs the writer to have removed a segment or replaced the notes. */
#define ATTEMPTS 100

struct changelog_log {
    cl_folder folder;
    cl_folder subscriber_folder;
    cl_durable state;
    cl_segments segments;
    cl_pairs notes;
    cl_place first;
    bool has_writer;
    cl_subscriber_files files;
    changelog_subscriber_state *subscribers;
};

/* Damage must not hide the log's state from whoever has to move a subscriber past it. */
static changelog_status find_next(const changelog_log *log, size_t index, uint64_t position,
                                  cl_place *place, changelog_error *error)
{
    changelog_status status =
        cl_search_segment(&log->folder, &log->segments, index,
                          (cl_search_goal){position, CHANGELOG_NO_TIME}, place, error);

    return status == CHANGELOG_ERROR_DAMAGED ? CHANGELOG_OK : status;
}

static changelog_status measure_lag(const changelog_log *log, changelog_subscriber_state *state,
                                    changelog_error *error)
{
    size_t index = cl_segments_find(&log->segments, state->position);
    cl_place place;

    CL_TRY(find_next(log, index, state->position, &place, error));
    for (size_t i = index; i < log->segments.count; i++)
        state->lag_bytes += log->segments.each[i].size;
    state->lag_bytes -= place.offset;
    state->pending_time = place.time;
    if (place.time != CHANGELOG_NO_TIME && place.time > -CHANGELOG_EPOCH_MICROS)
        state->lag_micros = cl_now() > place.time ? cl_now() - place.time : 0;
    return CHANGELOG_OK;
}

static changelog_status describe(const changelog_log *log, const cl_subscriber_file *stored,
                                 changelog_subscriber_state *state, changelog_error *error)
{
    static const char *const no_filters[] = {NULL};

    *state = (changelog_subscriber_state){
        .name = stored->name,
        .position = stored->position,
        .pending_time = CHANGELOG_NO_TIME,
        .active = cl_folder_is_locked(&log->subscriber_folder, cl_lock_file_of(stored).text),
        .fell_off = !stored->damaged && stored->position < log->segments.each[0].id,
        .damaged = stored->damaged,
        .filters = stored->filters.count ? (const char *const *)stored->filters.texts : no_filters};
    if (stored->damaged || stored->position >= log->state.last_lsn)
        return CHANGELOG_OK;
    return measure_lag(log, state, error);
}

static void clear_state(changelog_log *log)
{
    cl_segments_free(&log->segments);
    cl_pairs_free(&log->notes);
    cl_subscriber_files_free(&log->files);
    free(log->subscribers);
    log->subscribers = NULL;
}

/* CHANGELOG_END if the writer has changed something under its hands. */
static changelog_status read_notes(changelog_log *log, changelog_error *error)
{
    changelog_status status = cl_notes_read(&log->folder, &log->state, &log->notes, error);
    cl_durable now;

    if (status == CHANGELOG_ERROR_DAMAGED && cl_durable_load(&log->folder, &now, NULL) == 0 &&
        now.notes != log->state.notes)
        return CHANGELOG_END;
    return status;
}

/* The segments come first, so that one which all subscribers had passed never seems to be missed.
 */
static changelog_status read_state(changelog_log *log, changelog_error *error)
{
    CL_TRY(cl_segments_load(&log->folder, &log->state, &log->segments, error));
    CL_TRY(read_notes(log, error));
    CL_TRY(find_next(log, 0, 0, &log->first, error));
    if (!log->subscriber_folder.path)
        CL_TRY(cl_folder_open_child(&log->subscriber_folder, &log->folder, CL_SUBSCRIBER_FOLDER,
                                    error));
    CL_TRY(cl_subscriber_files_list(&log->subscriber_folder, &log->files, error));
    log->subscribers = calloc(log->files.count + 1, sizeof(*log->subscribers));
    if (!log->subscribers)
        return cl_fail_memory(error);
    for (size_t i = 0; i < log->files.count; i++)
        CL_TRY(describe(log, &log->files.each[i], &log->subscribers[i], error));
    log->has_writer = cl_folder_is_locked(&log->folder, CL_WRITER_LOCK_FILE);
    return CHANGELOG_OK;
}

static changelog_status load(changelog_log *log, const char *path, changelog_error *error)
{
    CL_TRY(cl_folder_open(&log->folder, path, error));
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        changelog_status status = read_state(log, error);

        if (status != CHANGELOG_END)
            return status;
        clear_state(log);
    }
    return cl_fail(error, CHANGELOG_ERROR_IO, "Try again, or let the log keep more.",
                   "log \"%s\" changes faster than it can be read", path);
}

changelog_status changelog_log_open(const char *path, changelog_log **log, changelog_error *error)
{
    changelog_status status;

    *log = calloc(1, sizeof(**log));
    if (!*log)
        return cl_fail_memory(error);
    status = load(*log, path, error);
    if (status != CHANGELOG_OK) {
        changelog_log_close(*log);
        *log = NULL;
    }
    return status;
}

void changelog_log_close(changelog_log *log)
{
    if (!log)
        return;
    clear_state(log);
    cl_folder_close(&log->subscriber_folder);
    cl_folder_close(&log->folder);
    free(log);
}

int64_t changelog_log_get(const changelog_log *log, changelog_log_figure figure)
{
    switch (figure) {
    case CHANGELOG_LOG_START:
        return (int64_t)log->segments.each[0].id;
    case CHANGELOG_LOG_FIRST_LSN:
        return (int64_t)log->first.lsn;
    case CHANGELOG_LOG_FIRST_TIME:
        return log->first.lsn ? log->first.time : CHANGELOG_NO_TIME;
    case CHANGELOG_LOG_LAST_LSN:
        return (int64_t)log->state.last_lsn;
    case CHANGELOG_LOG_LAST_TIME:
        return log->state.latest_time;
    case CHANGELOG_LOG_COMPLETE:
        return (int64_t)log->state.complete;
    case CHANGELOG_LOG_BYTES:
        return (int64_t)log->segments.bytes;
    case CHANGELOG_LOG_SEGMENTS:
        return (int64_t)log->segments.count;
    case CHANGELOG_LOG_HAS_WRITER:
        return log->has_writer;
    case CHANGELOG_LOG_SUBSCRIBERS:
        return (int64_t)log->files.count;
    }
    return 0;
}

const char *changelog_log_source(const changelog_log *log, const char *name)
{
    if (!log->state.system[0])
        return NULL;
    if (strcmp(name, "system") == 0)
        return log->state.system;
    return strcmp(name, "database") == 0 ? log->state.database : NULL;
}

const char *changelog_log_note(const changelog_log *log, const char *name)
{
    return cl_pairs_get(&log->notes, name);
}

changelog_status changelog_log_find_time(const changelog_log *log, int64_t micros, uint64_t *lsn,
                                         changelog_error *error)
{
    return cl_search_time(&log->folder, &log->segments, micros, lsn, error);
}

const changelog_subscriber_state *changelog_log_subscriber(const changelog_log *log, size_t index)
{
    return index < log->files.count ? &log->subscribers[index] : NULL;
}
