#include "lib/log/search.h"

#include "lib/unpacker.h"

#include <fcntl.h>

/* Takes the next transaction; returns whether it is the goal. */
static bool visit_commit(cl_place *place, cl_search_goal goal, uint64_t lsn, int64_t time,
                         uint64_t end)
{
    if (lsn > goal.position && time >= goal.time) {
        place->lsn = lsn;
        place->time = time == CHANGELOG_NO_TIME ? place->time : time;
        return true;
    }
    *place = (cl_place){lsn, end, 0, CL_MAX(place->time, time)};
    return false;
}

/* A block counts as unread until its last transaction has been passed. */
static bool visit_frame(cl_place *place, cl_search_goal goal, const cl_head *head, uint64_t end)
{
    const cl_head *each = head->commits ? head->commits : head;

    for (size_t left = CL_MAX(head->commit_count, 1); left; left--, each++)
        if (visit_commit(place, goal, each->lsn, cl_commit_time(each),
                         left == 1 ? end : place->offset))
            return true;
    return false;
}

/* CHANGELOG_AGAIN at the end of the input. */
static changelog_status walk(cl_unpacker *unpacker, cl_search_goal goal, cl_place *place,
                             changelog_error *error)
{
    for (;;) {
        cl_input_frame stored;
        cl_unpacked frame;

        CL_TRY(cl_input_next(&unpacker->input, &stored, error));
        if (stored.envelope.kind != CL_FRAME_COMMIT && stored.envelope.kind != CL_FRAME_BLOCK)
            continue;
        CL_TRY(cl_unpacker_open(unpacker, &stored, &frame, error));
        if (visit_frame(place, goal, &frame.head, cl_input_offset(&unpacker->input)))
            return CHANGELOG_OK;
    }
}

static changelog_status walk_segment(const cl_folder *log, uint64_t id, uint64_t end,
                                     cl_search_goal goal, cl_place *place, changelog_error *error)
{
    cl_unpacker unpacker = {0};
    changelog_status status;
    cl_label label;
    int fd;

    CL_TRY(cl_segment_open(log, id, O_RDONLY, &fd, &label, error));
    place->time = label.latest_time;
    status = cl_input_attach(&unpacker.input, log->path, cl_segment_name_of(id).text, fd, error);
    unpacker.input.limit = label.packed_size ? label.packed_size : end;
    if (status == CHANGELOG_OK)
        status = walk(&unpacker, goal, place, error);
    cl_unpacker_free(&unpacker);
    cl_close(&fd);
    return status;
}

changelog_status cl_search_segment(const cl_folder *log, const cl_segments *segments, size_t index,
                                   cl_search_goal goal, cl_place *place, changelog_error *error)
{
    const cl_segment *segment = &segments->each[index];
    changelog_status status;
    cl_label next = {0};

    /* Only a segment's last transaction can be of any size, and the next label spares reading it.
     */
    if (index + 1 == segments->count ||
        cl_segment_label(log, segment[1].id, &next, NULL) != CHANGELOG_OK ||
        next.previous_size != segment->size)
        next.last_offset = 0;
    *place = (cl_place){.position = segment->id, .time = CHANGELOG_NO_TIME};
    status = walk_segment(log, segment->id, next.last_offset ? next.last_offset : segment->size,
                          goal, place, error);
    if (status != CHANGELOG_AGAIN)
        return status;
    if (next.last_offset && place->position < next.id)
        visit_commit(place, goal, next.id, next.last_time, segment->size);
    return CHANGELOG_OK;
}

/* Counts the segments that have only earlier times before them. */
static changelog_status count_earlier(const cl_folder *log, const cl_segments *segments,
                                      int64_t time, size_t *count, changelog_error *error)
{
    size_t high = segments->count;

    for (*count = 0; *count < high;) {
        size_t middle = *count + (high - *count) / 2;
        cl_label label;
        changelog_status status = cl_segment_label(log, segments->each[middle].id, &label, error);

        if (status < 0)
            return status;
        if (status == CHANGELOG_END || label.latest_time < time)
            *count = middle + 1;
        else
            high = middle;
    }
    return CHANGELOG_OK;
}

changelog_status cl_search_time(const cl_folder *log, const cl_segments *segments, int64_t time,
                                uint64_t *position, changelog_error *error)
{
    cl_search_goal goal = {0, CL_MAX(time, CHANGELOG_NO_TIME + 1)};
    changelog_status status = CHANGELOG_END;
    cl_place place;
    char text[40];
    size_t count;

    CL_TRY(count_earlier(log, segments, goal.time, &count, error));
    if (count)
        status = cl_search_segment(log, segments, count - 1, goal, &place, error);
    if (status == CHANGELOG_OK)
        *position = place.position;
    if (status != CHANGELOG_END)
        return status;
    changelog_time_text(time, text, sizeof(text));
    return cl_fail(error, CHANGELOG_ERROR_INCOMPLETE,
                   "Give a later time, or none to read all that the log still holds.",
                   "time %s has fallen off the end of log \"%s\": retention has removed "
                   "transactions that committed since",
                   text, log->path);
}
