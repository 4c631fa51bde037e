#include "lib/log/retention.h"

#include "common/duration.h"
#include "common/settings.h"
#include "lib/log/subscriber_file.h"

#include <errno.h>
#include <sys/file.h>
#include <unistd.h>

changelog_status cl_retention_set(cl_retention *retention, const char *name, const char *value,
                                  changelog_error *error)
{
    bool is_age = strcmp(name, "retain-age") == 0;
    uint64_t *limit = is_age                             ? &retention->age
                      : strcmp(name, "retain-size") == 0 ? &retention->size
                      : strcmp(name, "max-size") == 0    ? &retention->max_size
                                                         : NULL;
    changelog_status status;

    if (!limit)
        return CHANGELOG_END;
    if (cl_is_word(value, "off")) {
        *limit = CL_UNLIMITED;
        return CHANGELOG_OK;
    }
    if (is_age)
        status = cl_duration_parse(value, (int64_t *)limit, error);
    else
        status = cl_size_parse(value, limit, error);
    if (status != CHANGELOG_OK)
        cl_hint(error, "Give a limit such as %s, or off.", is_age ? "90min, 12h or 7d" : "10GB");
    return status;
}

bool cl_retention_has_expired(const cl_retention *retention, int64_t time)
{
    return retention->age != CL_UNLIMITED && time <= cl_now() - (int64_t)retention->age;
}

static changelog_status find_slowest(const cl_folder *subscribers, uint64_t *position,
                                     changelog_error *error)
{
    cl_subscriber_files files;
    changelog_status status = cl_subscriber_files_list(subscribers, &files, error);

    *position = status == CHANGELOG_OK ? UINT64_MAX : 0;
    for (size_t i = 0; i < files.count; i++)
        *position = CL_MIN(*position, files.each[i].position);
    cl_subscriber_files_free(&files);
    return status;
}

static changelog_status remove_oldest(const cl_retention *retention, const cl_folder *log,
                                      const cl_segments *segments, uint64_t slowest,
                                      changelog_error *error)
{
    uint64_t bytes = segments->bytes;

    for (const cl_segment *each = segments->each; each + 1 < segments->each + segments->count;
         bytes -= each++->size) {
        bool unwanted =
            bytes > retention->size || cl_retention_has_expired(retention, each->written);
        cl_segment_name name = cl_segment_name_of(each->id);

        if (bytes <= retention->max_size && !(unwanted && slowest >= each[1].id))
            break;
        if (unlinkat(log->fd, name.text, 0) != 0 && errno != ENOENT)
            return cl_folder_fail(log, "remove", name.text, error);
    }
    return bytes < segments->bytes ? cl_folder_sync(log, error) : CHANGELOG_OK;
}

changelog_status cl_retention_apply(const cl_retention *retention, const cl_folder *log,
                                    const cl_durable *state, changelog_error *error)
{
    changelog_status asked, status;
    cl_folder subscribers = {0};
    cl_segments segments;
    uint64_t slowest = 0;

    if ((retention->age & retention->size & retention->max_size) == CL_UNLIMITED)
        return CHANGELOG_OK;
    status = cl_segments_list(log, state, &segments, error);
    CL_TRY(status == CHANGELOG_END ? cl_fail_missing_segment(log, state->segment, error) : status);

    /* While a subscriber is being placed, or cannot be read, only the hard cap removes anything. */
    asked = cl_folder_open_child(&subscribers, log, CL_SUBSCRIBER_FOLDER, error);
    if (asked == CHANGELOG_OK && flock(subscribers.fd, LOCK_EX | LOCK_NB) == 0)
        asked = find_slowest(&subscribers, &slowest, error);
    else if (asked == CHANGELOG_OK && errno != EWOULDBLOCK)
        asked = cl_folder_fail(log, "lock", CL_SUBSCRIBER_FOLDER, error);
    status = remove_oldest(retention, log, &segments, slowest, error);
    cl_folder_close(&subscribers);
    cl_segments_free(&segments);
    return status == CHANGELOG_OK ? asked : status;
}
