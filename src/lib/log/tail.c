#include "lib/log/tail.h"

#include "lib/log/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* Writes from another host raise no events, and the system may have no watch left to give. */
#define LOOK_AGAIN_MS 2000
#define LOOK_AGAIN_UNWATCHED_MS 200

struct cl_tail {
    cl_folder log;
    int durable_fd;
    int watch_fd;
    cl_durable state;
    bool has_waited;
    bool follow;
    bool exact;

    int fd; /* of the current segment; -1 before the first */
    uint64_t segment;
    cl_label label;
    uint64_t limit; /* how much of it the assembler has been given */
};

static void watch(cl_tail *tail)
{
    char path[PATH_MAX];

    tail->watch_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    (void)snprintf(path, sizeof(path), "%s/" CL_DURABLE_FILE, tail->log.path);
    if (tail->watch_fd >= 0 && inotify_add_watch(tail->watch_fd, path, IN_MODIFY | IN_ATTRIB) < 0)
        cl_close(&tail->watch_fd);
}

static changelog_status open_log(cl_tail *tail, const char *path, changelog_error *error)
{
    CL_TRY(cl_folder_open(&tail->log, path, error));
    CL_TRY(cl_durable_open(&tail->log, O_RDONLY, &tail->durable_fd, error));
    return cl_durable_read(&tail->log, tail->durable_fd, &tail->state, error);
}

changelog_status cl_tail_open(const char *path, bool follow, bool exact, cl_tail **tail,
                              changelog_error *error)
{
    changelog_status status;

    *tail = malloc(sizeof(cl_tail));
    if (!*tail)
        return cl_fail_memory(error);
    **tail =
        (cl_tail){.durable_fd = -1, .watch_fd = -1, .fd = -1, .follow = follow, .exact = exact};
    status = open_log(*tail, path, error);
    if (status != CHANGELOG_OK) {
        cl_tail_close(*tail);
        *tail = NULL;
    }
    return status;
}

void cl_tail_close(cl_tail *tail)
{
    if (!tail)
        return;
    cl_close(&tail->fd);
    cl_close(&tail->watch_fd);
    cl_close(&tail->durable_fd);
    cl_folder_close(&tail->log);
    free(tail);
}

static changelog_status refresh(cl_tail *tail, changelog_error *error)
{
    struct stat file;

    if (fstat(tail->durable_fd, &file) == 0 && file.st_nlink == 0)
        return cl_fail(error, CHANGELOG_ERROR_IO, "If there is a new log, begin reading again.",
                       "log \"%s\" was removed or replaced", tail->log.path);
    return cl_durable_refresh(&tail->log, tail->durable_fd, &tail->state, error);
}

/* CHANGELOG_END if there is no such segment. */
static changelog_status enter(cl_tail *tail, cl_input *input, uint64_t id, cl_label *label,
                              changelog_error *error)
{
    int fd;

    CL_TRY(cl_segment_open(&tail->log, id, O_RDONLY, &fd, label, error));
    cl_close(&tail->fd);
    tail->fd = fd;
    tail->segment = id;
    tail->label = *label;
    tail->limit = 0;
    /* The segment has ended since the state was read, and the size there is not this file's. */
    if (label->packed_size && id == tail->state.segment)
        CL_TRY(refresh(tail, error));
    if (label->packed_size && id == tail->state.segment)
        return cl_fail_stale_durable(&tail->log, error);
    return cl_input_attach(input, tail->log.path, cl_segment_name_of(id).text, fd, error);
}

/* Finds the segment for a position as the log is now, since retention may have been at work. */
static changelog_status locate(cl_tail *tail, uint64_t position, bool exact, uint64_t *id,
                               changelog_error *error)
{
    cl_segments segments;
    cl_durable now;
    changelog_status status = CHANGELOG_OK;

    CL_TRY(cl_segments_load(&tail->log, &now, &segments, error));
    if (tail->follow && now.generation > tail->state.generation)
        tail->state = now;
    if (exact)
        status = cl_check_position(&tail->log, &now, &segments, position, error);
    *id = segments.each[cl_segments_find(&segments, position)].id;
    cl_segments_free(&segments);
    return status;
}

static changelog_status seek(cl_tail *tail, cl_input *input, uint64_t position,
                             changelog_error *error)
{
    changelog_status status;
    uint64_t tried = UINT64_MAX;

    do {
        cl_label label;
        uint64_t id;

        CL_TRY(locate(tail, position, tail->exact || position, &id, error));
        if (id > tail->state.segment)
            return CHANGELOG_END;
        if (id == tried)
            return cl_fail_missing_segment(&tail->log, id, error);
        status = enter(tail, input, tried = id, &label, error);
    } while (status == CHANGELOG_END);
    return status;
}

static changelog_status fail_cut_short(const cl_assembler *assembler, changelog_error *error)
{
    const cl_input *input = &assembler->unpacker.input;

    return cl_input_fail(input, cl_input_size(input) - cl_assembler_cut_off_bytes(assembler), error,
                         CHANGELOG_ERROR_DAMAGED, CL_RESTORE_HINT,
                         "the log is damaged: this segment is cut short, or the next is missing");
}

/* The next segment is named after the last transaction of this one, so no gap goes unnoticed. */
static changelog_status enter_next(cl_tail *tail, cl_assembler *assembler, uint64_t last,
                                   changelog_error *error)
{
    uint64_t size = tail->limit;
    cl_label own = tail->label;
    changelog_status status;
    cl_label label;
    uint64_t id;

    if (last == tail->segment || last > tail->state.segment)
        return fail_cut_short(assembler, error);
    status = enter(tail, &assembler->unpacker.input, last, &label, error);
    if (status == CHANGELOG_END) {
        CL_TRY(locate(tail, last, true, &id, error));
        return fail_cut_short(assembler, error);
    }
    if (status == CHANGELOG_OK && own.packed_size && own.former_size == label.previous_size)
        label.previous_size = own.packed_size;
    if (status == CHANGELOG_OK && label.previous_size != size)
        return cl_fail(error, CHANGELOG_ERROR_DAMAGED, CL_RESTORE_HINT,
                       "log \"%s\" is damaged: the segment before %s had %" PRIu64
                       " bytes, and now has %" PRIu64,
                       tail->log.path, cl_segment_name_of(last).text, label.previous_size, size);
    return status;
}

/* Gives the assembler all that is durable of the current segment; CHANGELOG_END if it has that. */
static changelog_status extend(cl_tail *tail, cl_input *input, changelog_error *error)
{
    uint64_t end = tail->state.size;
    struct stat file;

    if (tail->segment != tail->state.segment) {
        if (fstat(tail->fd, &file) != 0)
            return cl_folder_fail(&tail->log, "read", cl_segment_name_of(tail->segment).text,
                                  error);
        end = (uint64_t)file.st_size;
    }
    if (end <= tail->limit)
        return CHANGELOG_END;
    input->limit = tail->limit = end;
    return CHANGELOG_OK;
}

changelog_status cl_tail_advance(cl_tail *tail, cl_assembler *assembler, changelog_error *error)
{
    cl_input *input = &assembler->unpacker.input;
    uint64_t last = CL_MAX(assembler->sequence.connection_lsn, tail->segment);
    changelog_status status;

    if (tail->fd < 0) {
        CL_TRY(seek(tail, input, assembler->sequence.position, error));
        return extend(tail, input, error);
    }
    if (cl_assembler_cut_off_bytes(assembler))
        return fail_cut_short(assembler, error);
    if (tail->follow)
        CL_TRY(refresh(tail, error));
    status = extend(tail, input, error);
    if (status != CHANGELOG_END)
        return status;
    if (tail->segment != tail->state.segment) {
        CL_TRY(enter_next(tail, assembler, last, error));
        return extend(tail, input, error);
    }
    if (last != tail->state.last_lsn)
        return fail_cut_short(assembler, error);
    return tail->follow ? CHANGELOG_AGAIN : CHANGELOG_END;
}

static int64_t milliseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

changelog_status cl_tail_wait(cl_tail *tail, int timeout_ms, changelog_error *error)
{
    int64_t deadline = timeout_ms < 0 ? INT64_MAX : milliseconds() + timeout_ms;
    int64_t longest;

    if (!tail->follow)
        return cl_fail(error, CHANGELOG_ERROR_USAGE, NULL,
                       "cannot wait for a log without following");
    /* A user may have only so many watches, so a reader that never waits takes none. */
    if (!tail->has_waited)
        watch(tail);
    tail->has_waited = true;
    longest = tail->watch_fd < 0 ? LOOK_AGAIN_UNWATCHED_MS : LOOK_AGAIN_MS;
    for (;;) {
        char events[1024];
        int64_t left;

        while (tail->watch_fd >= 0 && read(tail->watch_fd, events, sizeof(events)) > 0)
            continue;
        CL_TRY(refresh(tail, error));
        if (tail->segment != tail->state.segment || tail->limit < tail->state.size)
            return CHANGELOG_OK;
        left = deadline - milliseconds();
        if (left <= 0)
            return CHANGELOG_AGAIN;
        if (poll(&(struct pollfd){tail->watch_fd, POLLIN, 0}, 1, (int)CL_MIN(left, longest)) < 0)
            return errno == EINTR ? CHANGELOG_AGAIN
                                  : cl_folder_fail(&tail->log, "wait for", CL_DURABLE_FILE, error);
    }
}
