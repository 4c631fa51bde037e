/*
 * A page names its end in a header, and so must know it first. A small one is made in memory. For a
 * large one a second reader counts ahead, and the body is sent in chunks as the client takes them.
 * An endless answer has no such header.
 */
#include "sink/serve/changes.h"

#include <stdlib.h>

#include "common/program/units.h"
#include "common/program/wait.h"
#include "common/settings.h"
#include "lib/reader.h"
#include "sink/range.h"
#include "sink/serve/feed.h"
#include "sink/serve/guard.h"
#include "sink/serve/subscribers.h"

enum { PIECE_SIZE = 128 * 1024, HEARTBEAT_MS = 15000, LONGEST_WAIT_SECONDS = 300 };

static const char *const format_names[] = {"jsonl", "sse", "frames", NULL};
static const char *const media_types[] = {"application/x-ndjson", "text/event-stream",
                                          "application/vnd.pg-changelog.frames"};

typedef struct stream {
    cl_arena arena;
    subscription subscription; /* the filters, and a name if there is one */
    range range;
    int format;
    int64_t limit;
    int64_t wait_micros;
    bool is_endless;
    bool is_text;

    sink_page page;
    bool keeps_page;
    bool has_new_subscriber;
    guard guard;
    feed feed;
    size_t sent; /* of the feed's `out` */
    bool has_ended;
} stream;

static changelog_status option_format(const option_spec *option, char *value,
                                      changelog_error *error)
{
    return option_word(value, format_names, option->target, error);
}

static changelog_status option_bool(const option_spec *option, char *value, changelog_error *error)
{
    return cl_bool_parse(value, option->target, error);
}

static changelog_status check_query(const stream *own, changelog_error *error)
{
    if (own->limit == 0)
        return cl_fail_argument(error, "limit must be at least 1");
    if (own->wait_micros > LONGEST_WAIT_SECONDS * MICROS_PER_SECOND)
        return cl_fail_argument(error, "wait must be at most %d s", LONGEST_WAIT_SECONDS);
    if (point_is_inside_transaction(&own->range.until) ||
        (point_is_inside_transaction(&own->range.since) && own->format != FEED_SSE))
        return cl_fail_argument(error, "an answer has whole transactions, so give an LSN alone");
    return CHANGELOG_OK;
}

static changelog_status read_query(request *self, stream *own, changelog_error *error)
{
    const char *accepted = request_header(self, MHD_HTTP_HEADER_ACCEPT);
    const char *last_event = request_header(self, "Last-Event-ID");
    filters *given = &own->subscription.filters;
    const option_spec table[] = {
        OPTION("after", 0, option_point, &own->range.since),
        OPTION("until", 0, option_point, &own->range.until),
        OPTION("subscriber", 0, option_text, &own->subscription.name),
        OPTION("tables", 0, option_filter, given),
        OPTION("exclude-tables", 0, option_filter, given),
        OPTION("exclude-columns", 0, option_filter, given),
        OPTION("watch-columns", 0, option_filter, given),
        OPTION("messages", 0, option_filter, given),
        OPTION("limit", 0, option_count, &own->limit),
        OPTION("wait", 0, option_duration, &own->wait_micros),
        OPTION("format", 0, option_format, &own->format),
        OPTION("text", 0, option_bool, &own->is_text),
        OPTION("follow", 0, option_bool, &own->is_endless),
        {0},
    };

    own->limit = INT64_MAX;
    for (int i = FEED_SSE; accepted != NULL && i <= FEED_FRAMES; i++)
        if (strstr(accepted, media_types[i]) != NULL)
            own->format = i;
    CL_TRY(request_parameters(self, table, &own->arena, error));
    own->is_endless |= own->format == FEED_SSE;
    if (own->format == FEED_SSE && last_event != NULL && last_event[0] != '\0' &&
        cl_point_parse(last_event, &own->range.since, error) != CHANGELOG_OK)
        return cl_fail_argument(error, "Last-Event-ID is not the id of an event");
    return check_query(own, error);
}

/* Sets the page's beginning, and its end if that is fixed already. */
static changelog_status find_page(request *self, stream *own, changelog_error *error)
{
    const char *log = self->site->options.log;
    cl_point since = own->range.since, until = own->range.until;

    if (own->subscription.name != NULL)
        CL_TRY(subscriber_look_up(self, &own->subscription, &own->page, &own->has_new_subscriber,
                                  error));
    own->keeps_page = own->subscription.name != NULL && !own->is_endless &&
                      since.kind == CL_POINT_NONE && until.kind == CL_POINT_NONE;
    if (!own->keeps_page || own->page.to == 0)
        own->page.to = UINT64_MAX;
    else
        own->limit = INT64_MAX;
    since.lsn = point_start_lsn(&since);
    if (since.kind != CL_POINT_NONE || own->subscription.name == NULL)
        CL_TRY(point_find(&since, log, &own->page.from, error));
    if (since.kind != CL_POINT_NONE && own->has_new_subscriber)
        CL_TRY(subscriber_begin_at(self, own->subscription.name, own->page.from, error));
    if (until.kind != CL_POINT_NONE)
        CL_TRY(point_find(&until, log, &own->page.to, error));
    return CHANGELOG_OK;
}

static changelog_status open_feed(request *self, stream *own, feed *made, changelog_error *error)
{
    const cl_point *since = &own->range.since;

    *made = (feed){.reader = allocated(changelog_reader_new()),
                   .format = (feed_format)own->format,
                   .json_flags = own->is_text ? CHANGELOG_JSON_TEXT : 0,
                   .hides_options = grant_hides_tables(&self->access),
                   .limit = (uint64_t)own->limit,
                   .until = own->page.to,
                   .resume = point_is_inside_transaction(since) ? *since : (cl_point){0},
                   .position = own->page.from,
                   .told = own->page.from};
    CL_TRY(filters_apply(filters_list(&own->subscription.filters).words, made->reader, error));
    CL_TRY(guard_restrict(&own->guard, &made->reader->decoder.filters, error));
    changelog_reader_resume(made->reader, own->page.from);
    return cl_reader_add_log(made->reader, self->site->options.log, CHANGELOG_FOLLOW, true, error);
}

/* As feed_read, but at the log's end it waits for a first change until the deadline. */
static changelog_status read_or_wait(request *self, int64_t deadline, changelog_error *error)
{
    feed *own = &self->stream->feed;
    uint64_t before = own->changes;

    for (;;) {
        uint64_t tick = site_tick(self->site);
        changelog_status status = feed_read(own, PIECE_SIZE, error);
        int64_t left_ms = deadline - clock_ms();

        if (status != CHANGELOG_AGAIN || own->changes > before || own->out.size > 0 || left_ms <= 0)
            return status;
        cl_reader_shrink(own->reader);
        cl_buffer_reset(&own->out, 0);
        site_wait(self->site, tick, left_ms);
        if (!site_goes_on(self->site, &self->access) || request_is_abandoned(self))
            return CHANGELOG_AGAIN;
    }
}

static changelog_status refill(request *self, changelog_error *error)
{
    stream *own = self->stream;

    own->feed.out.size = own->sent = 0;
    if (!site_goes_on(self->site, &self->access) || (own->is_endless && request_is_abandoned(self)))
        return cl_refuse(error,
                         "the server is stopping, the client has left, or its token changed");
    request_set_busy(self, true);
    changelog_status status = read_or_wait(self, clock_ms() + HEARTBEAT_MS, error);
    request_set_busy(self, false);
    if (status > 0)
        feed_tell_position(&own->feed);
    own->has_ended = status == CHANGELOG_END;
    return status < 0 ? status : CHANGELOG_OK;
}

/* After an error the last chunk is not sent, by which the client knows that the body is cut off. */
static ssize_t next_chunk(void *context, uint64_t offset, char *chunk, size_t capacity)
{
    request *self = context;
    stream *own = self->stream;
    changelog_error error;

    (void)offset;
    while (own->sent == own->feed.out.size) {
        if (own->has_ended)
            return MHD_CONTENT_READER_END_OF_STREAM;
        if (refill(self, &error) != CHANGELOG_OK) {
            text_format(&self->detail, ": %s", error.message);
            return MHD_CONTENT_READER_END_WITH_ERROR;
        }
    }

    size_t size = CL_MIN(capacity, own->feed.out.size - own->sent);
    memcpy(chunk, own->feed.out.data + own->sent, size);
    own->sent += size;
    self->site->bytes += size;
    return (ssize_t)size;
}

/* Ends a feed that has just begun with what the log holds now, or earlier at its limit. */
static changelog_status fix_end(request *self, stream *own, changelog_error *error)
{
    CL_AUTO(feed) ahead = {0};
    uint64_t last;

    CL_TRY(point_find(&(cl_point){.kind = CL_POINT_LATEST}, self->site->options.log, &last, error));
    own->page.to = CL_MIN(own->page.to, CL_MAX(last, changelog_reader_position(own->feed.reader)));
    if (own->limit != INT64_MAX) {
        CL_TRY(open_feed(self, own, &ahead, error));
        ahead.format = FEED_JSONL;
        ahead.only_counts = true;
        if (feed_read(&ahead, PIECE_SIZE, error) < 0)
            return error->code;
        own->page.to = ahead.position;
    }
    own->feed.until = own->page.to;
    return CHANGELOG_OK;
}

static struct MHD_Response *streamed_response(request *self)
{
    struct MHD_Response *response = allocated(
        MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, PIECE_SIZE, next_chunk, self, NULL));

    MHD_add_response_header(response, "X-Accel-Buffering", "no"); /* for nginx */
    return response;
}

static changelog_status answer(request *self, stream *own, changelog_error *error)
{
    CL_TRY(read_query(self, own, error));
    CL_TRY(find_page(self, own, error));
    CL_TRY(open_feed(self, own, &own->feed, error));

    uint64_t earlier_end = own->page.to;
    int64_t wait_ms = own->is_endless ? 0 : own->wait_micros / 1000;
    changelog_status status = read_or_wait(self, clock_ms() + wait_ms, error);
    if (status < 0)
        return status;
    if (status > 0) {
        feed_tell_position(&own->feed);
        own->page.to = own->feed.position;
    }
    if (own->is_endless) {
        request_answer(self, MHD_HTTP_OK, media_types[own->format], streamed_response(self));
        return CHANGELOG_OK;
    }
    if (status == CHANGELOG_OK)
        CL_TRY(fix_end(self, own, error));
    if (own->keeps_page && own->page.to != earlier_end && own->feed.changes > 0)
        CL_TRY(subscriber_note_page(self, own->subscription.name, own->page, error));

    struct MHD_Response *response =
        status == CHANGELOG_OK ? streamed_response(self) : response_of(&own->feed.out);
    self->site->bytes += status == CHANGELOG_OK ? 0 : own->feed.out.size;
    MHD_add_response_header(response, "Changelog-Position", lsn_text(own->page.to).text);
    request_answer(self, MHD_HTTP_OK, media_types[own->format], response);
    return CHANGELOG_OK;
}

/* A subscriber whose filters are wrong would be of no use, and would hold back retention. */
changelog_status route_changes(request *self, changelog_error *error)
{
    stream *own = self->stream = allocated(calloc(1, sizeof(stream)));

    own->guard = (guard){.index = &self->site->tables, .access = &self->access};

    changelog_status status = answer(self, own, error);
    if (status < CHANGELOG_OK && own->has_new_subscriber)
        subscriber_withdraw(self, own->subscription.name);
    return status;
}

void stream_close(request *self)
{
    stream *own = self->stream;

    if (own == NULL)
        return;
    if (self->status == MHD_HTTP_OK) {
        self->site->changes += own->feed.changes;
        text_format(&self->detail, ": %s from %s to %s",
                    count_text(own->feed.changes, "change").text, lsn_text(own->page.from).text,
                    lsn_text(own->feed.position).text);
    }
    feed_free(&own->feed);
    guard_free(&own->guard);
    subscription_free(&own->subscription);
    cl_arena_free(&own->arena);
    free(own);
    self->stream = NULL;
}
