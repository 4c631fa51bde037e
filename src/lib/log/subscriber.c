/* One subscriber, held by the consumer that uses it. */
#include "lib/log/segment.h"
#include "lib/log/subscriber_file.h"
#include "lib/reader.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

struct changelog_subscriber {
    cl_folder log;
    cl_folder folder;
    int lock_fd; /* -1 once it is removed */
    cl_subscriber_file stored;
    bool is_new;
};

static changelog_status check_usable(const changelog_subscriber *subscriber, bool needs_position,
                                     changelog_error *error)
{
    if (subscriber->lock_fd < 0)
        return cl_fail(error, CHANGELOG_ERROR_USAGE, NULL, "subscriber \"%s\" was removed",
                       subscriber->stored.name);
    if (needs_position && subscriber->stored.damaged)
        return cl_fail(error, CHANGELOG_ERROR_DAMAGED, "Move it to a position first.",
                       "subscriber \"%s\" is damaged", subscriber->stored.name);
    return CHANGELOG_OK;
}

static changelog_status store_position(changelog_subscriber *subscriber, uint64_t position,
                                       changelog_error *error)
{
    cl_subscriber_file moved = subscriber->stored;

    moved.position = position;
    moved.damaged = false;
    CL_TRY(cl_subscriber_file_write(&subscriber->folder, &moved, error));
    subscriber->stored = moved;
    return CHANGELOG_OK;
}

/* NULL stands for the log's start. */
static changelog_status check_and_store(changelog_subscriber *subscriber, const uint64_t *wanted,
                                        changelog_error *error)
{
    changelog_status status;
    cl_segments segments;
    cl_durable state;
    uint64_t position;

    CL_TRY(cl_segments_load(&subscriber->log, &state, &segments, error));
    position = wanted ? *wanted : segments.each[0].id;
    status = cl_check_position(&subscriber->log, &state, &segments, position, error);
    cl_segments_free(&segments);
    return status == CHANGELOG_OK ? store_position(subscriber, position, error) : status;
}

/* Keeps retention from removing the position between its check and its storing. */
static changelog_status set_position(changelog_subscriber *subscriber, const uint64_t *wanted,
                                     changelog_error *error)
{
    changelog_status status;

    while (flock(subscriber->folder.fd, LOCK_SH) != 0)
        if (errno != EINTR)
            return cl_folder_fail(&subscriber->log, "lock", CL_SUBSCRIBER_FOLDER, error);
    status = check_and_store(subscriber, wanted, error);
    flock(subscriber->folder.fd, LOCK_UN);
    return status;
}

static changelog_status check_filter(const char *name, const char *value, changelog_error *error)
{
    static const char names[][16] = {"tables", "exclude-tables", "exclude-columns", "watch-columns",
                                     "messages"};
    changelog_reader *trial;
    changelog_status status;
    size_t index = 0;

    while (index < CL_LENGTH(names) && strcmp(names[index], name) != 0)
        index++;
    if (index == CL_LENGTH(names))
        return cl_fail(error, CHANGELOG_ERROR_USAGE,
                       "The filters are tables, exclude-tables, exclude-columns, watch-columns and "
                       "messages.",
                       "unknown filter \"%s\"", name);
    if (!value)
        return CHANGELOG_OK;
    trial = changelog_reader_new();
    status = trial ? changelog_reader_set(trial, name, value, error) : cl_fail_memory(error);
    changelog_reader_free(trial);
    return status;
}

/* Free `pairs` even after a failure. */
static changelog_status gather_filters(const char *const *filters, cl_pairs *pairs,
                                       changelog_error *error)
{
    *pairs = (cl_pairs){0};
    for (; filters && filters[0]; filters += 2) {
        CL_TRY(check_filter(filters[0], filters[1], error));
        if (filters[1] && cl_pairs_get(pairs, filters[0]))
            return cl_fail(error, CHANGELOG_ERROR_USAGE, "Join the lists with a comma.",
                           "filter \"%s\" is given more than once", filters[0]);
        if (filters[1] && !cl_pairs_set(pairs, filters[0], filters[1]))
            return cl_fail_memory(error);
    }
    return CHANGELOG_OK;
}

static void drop_lock(changelog_subscriber *subscriber)
{
    unlinkat(subscriber->folder.fd, cl_lock_file_of(&subscriber->stored).text, 0);
    cl_close(&subscriber->lock_fd);
}

static changelog_status open_and_lock(changelog_subscriber *subscriber, const char *path,
                                      unsigned flags, const char *const *filters,
                                      changelog_error *error)
{
    cl_subscriber_file *stored = &subscriber->stored;
    changelog_status status;
    cl_durable state;

    CL_TRY(cl_folder_open(&subscriber->log, path, error));
    CL_TRY(cl_durable_load(&subscriber->log, &state, error));
    CL_TRY(
        cl_folder_open_child(&subscriber->folder, &subscriber->log, CL_SUBSCRIBER_FOLDER, error));
    status = cl_folder_lock(&subscriber->folder, cl_lock_file_of(stored).text, &subscriber->lock_fd,
                            error);
    if (status == CHANGELOG_AGAIN)
        return cl_fail(error, CHANGELOG_ERROR_USAGE,
                       "Stop the program that uses it. Each consumer needs a name of its own.",
                       "subscriber \"%s\" of log \"%s\" is in use", stored->name, path);
    CL_TRY(status);
    status = cl_subscriber_file_read(&subscriber->folder, stored, error);
    if (status != CHANGELOG_END)
        return stored->damaged && (flags & CHANGELOG_REPAIR) ? CHANGELOG_OK : status;
    subscriber->is_new = flags & CHANGELOG_CREATE;
    if (subscriber->is_new) {
        CL_TRY(gather_filters(filters, &stored->filters, error));
        return set_position(subscriber, NULL, error);
    }
    drop_lock(subscriber);
    return cl_fail(error, CHANGELOG_ERROR_USAGE, "changelog subscribers lists those that it has.",
                   "log \"%s\" has no subscriber \"%s\"", path, stored->name);
}

changelog_status changelog_subscriber_open(const char *path, const char *name, unsigned flags,
                                           const char *const *filters,
                                           changelog_subscriber **subscriber,
                                           changelog_error *error)
{
    changelog_subscriber *opened;
    changelog_status status;

    *subscriber = NULL;
    if (!cl_subscriber_name_is_valid(cl_span_of(name)))
        return cl_fail(error, CHANGELOG_ERROR_USAGE,
                       "Use 1 to 100 letters, digits, \"_\", \"-\" and \".\", and begin with "
                       "neither of the last two.",
                       "invalid subscriber name \"%s\"", name ? name : "");
    opened = calloc(1, sizeof(*opened));
    if (!opened)
        return cl_fail_memory(error);
    opened->lock_fd = -1;
    memcpy(opened->stored.name, name, strlen(name) + 1);
    status = open_and_lock(opened, path, flags, filters, error);
    if (status == CHANGELOG_OK)
        *subscriber = opened;
    else
        changelog_subscriber_close(opened);
    return status;
}

void changelog_subscriber_close(changelog_subscriber *subscriber)
{
    if (!subscriber)
        return;
    cl_close(&subscriber->lock_fd);
    cl_pairs_free(&subscriber->stored.filters);
    cl_folder_close(&subscriber->folder);
    cl_folder_close(&subscriber->log);
    free(subscriber);
}

bool changelog_subscriber_is_new(const changelog_subscriber *subscriber)
{
    return subscriber->is_new;
}

uint64_t changelog_subscriber_position(const changelog_subscriber *subscriber)
{
    return subscriber->stored.position;
}

const char *changelog_subscriber_filter(const changelog_subscriber *subscriber, const char *name)
{
    return cl_pairs_get(&subscriber->stored.filters, name);
}

changelog_status changelog_subscriber_set_filters(changelog_subscriber *subscriber,
                                                  const char *const *filters,
                                                  changelog_error *error)
{
    cl_subscriber_file changed = subscriber->stored;
    changelog_status status;

    CL_TRY(check_usable(subscriber, true, error));
    status = gather_filters(filters, &changed.filters, error);
    if (status == CHANGELOG_OK)
        status = cl_subscriber_file_write(&subscriber->folder, &changed, error);
    cl_pairs_free(status == CHANGELOG_OK ? &subscriber->stored.filters : &changed.filters);
    if (status == CHANGELOG_OK)
        subscriber->stored = changed;
    return status;
}

changelog_status changelog_reader_subscribe(changelog_reader *reader,
                                            const changelog_subscriber *subscriber, unsigned flags,
                                            changelog_error *error)
{
    const cl_pairs *filters = &subscriber->stored.filters;

    CL_TRY(check_usable(subscriber, true, error));
    for (size_t i = 0; i < filters->count; i++)
        CL_TRY(
            changelog_reader_set(reader, filters->texts[2 * i], filters->texts[2 * i + 1], error));
    changelog_reader_resume(reader, subscriber->stored.position);
    return cl_reader_add_log(reader, subscriber->log.path, flags, true, error);
}

changelog_status changelog_subscriber_acknowledge(changelog_subscriber *subscriber, uint64_t lsn,
                                                  changelog_error *error)
{
    cl_durable state;

    CL_TRY(check_usable(subscriber, true, error));
    if (lsn <= subscriber->stored.position)
        return CHANGELOG_OK;
    CL_TRY(cl_durable_load(&subscriber->log, &state, error));
    if (lsn > state.last_lsn)
        return set_position(subscriber, &lsn, error);
    return store_position(subscriber, lsn, error);
}

changelog_status changelog_subscriber_move(changelog_subscriber *subscriber, uint64_t lsn,
                                           changelog_error *error)
{
    CL_TRY(check_usable(subscriber, false, error));
    return set_position(subscriber, &lsn, error);
}

changelog_status changelog_subscriber_remove(changelog_subscriber *subscriber,
                                             changelog_error *error)
{
    cl_file_name file = cl_position_file_of(&subscriber->stored);

    CL_TRY(check_usable(subscriber, false, error));
    if (unlinkat(subscriber->folder.fd, file.text, 0) != 0 && errno != ENOENT)
        return cl_folder_fail(&subscriber->folder, "remove", file.text, error);
    drop_lock(subscriber);
    return cl_folder_sync(&subscriber->folder, error);
}
