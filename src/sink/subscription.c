#include "sink/subscription.h"

#include "common/program/units.h"
#include "lib/reader.h"
#include "sink/health.h"
#include "sink/remote.h"

static changelog_status forget_reports(const subscription *own, changelog_error *error)
{
    CL_TRY(health_write(own->log, own->name, &(health){0}, error));
    CL_TRY(page_write(own->log, own->name, NULL, error));
    return counts_write(own->log, own->name, NULL, error);
}

changelog_status subscription_take(subscription *own, unsigned flags, changelog_error *error)
{
    CL_TRY(changelog_subscriber_open(own->log, own->name, flags, filters_list(&own->filters).words,
                                     &own->held, error));
    /* The library removes a subscriber without its health, so an earlier one may have left some. */
    if (changelog_subscriber_is_new(own->held))
        return forget_reports(own, error);
    return CHANGELOG_OK;
}

static const char *stored_filter(const subscription *own, const char *name)
{
    if (own->held != NULL)
        return changelog_subscriber_filter(own->held, name);
    for (const char *const *pair = own->seen->filters; pair[0] != NULL; pair += 2)
        if (strcmp(pair[0], name) == 0)
            return pair[1];
    return NULL;
}

static changelog_status compare_filters(const subscription *own, changelog_error *error)
{
    filter_list given = filters_list(&own->filters);

    for (const char *const *pair = given.words; pair[0] != NULL; pair += 2) {
        const char *stored = stored_filter(own, pair[0]);

        if (pair[1] == NULL || (stored != NULL && strcmp(stored, pair[1]) == 0))
            continue;
        if (stored == NULL)
            cl_refuse(error, "subscriber \"%s\" exists, and has no filter %s, but \"%s\" was given",
                      own->name, pair[0], pair[1]);
        else
            cl_refuse(error, "subscriber \"%s\" exists, and its filter %s is \"%s\", not \"%s\"",
                      own->name, pair[0], stored, pair[1]);
        return cl_hint(error,
                       "Leave the option out, or replace all of the subscriber's filters with: "
                       "changelog subscribers --log DIR filter %s [FILTER]...",
                       own->name);
    }
    return CHANGELOG_OK;
}

static const changelog_subscriber_state *find(const changelog_log *state, const char *name)
{
    const changelog_subscriber_state *each;

    for (size_t i = 0; (each = changelog_log_subscriber(state, i)) != NULL; i++)
        if (strcmp(each->name, name) == 0)
            return each;
    return NULL;
}

changelog_status subscription_open(subscription *own, bool may_be_in_use, changelog_error *error)
{
    if (is_url(own->log))
        return CHANGELOG_OK;

    changelog_status status = subscription_take(own, CHANGELOG_CREATE, error);
    if (status == CHANGELOG_ERROR_USAGE && may_be_in_use) {
        CL_TRY(changelog_log_open(own->log, &own->state, error));
        own->seen = find(own->state, own->name);
    }
    if (status != CHANGELOG_OK && own->seen == NULL)
        return status;
    return compare_filters(own, error);
}

changelog_status subscription_remove(subscription *own, changelog_error *error)
{
    CL_TRY(subscription_take(own, CHANGELOG_REPAIR, error));
    CL_TRY(forget_reports(own, error));
    return changelog_subscriber_remove(own->held, error);
}

void subscription_free(subscription *own)
{
    changelog_subscriber_close(own->held);
    changelog_log_close(own->state);
    filters_free(&own->filters);
}

uint64_t subscription_position(const subscription *own)
{
    if (is_url(own->log))
        return own->remote_position;
    return own->held != NULL ? changelog_subscriber_position(own->held) : own->seen->position;
}

static changelog_status store_remotely(subscription *own, uint64_t position, changelog_error *error)
{
    CL_AUTO(cl_buffer) route = {0};
    CL_AUTO(remote) request = {0};

    own->remote_position = position;
    if (position <= own->remote_stored)
        return CHANGELOG_OK;
    /* The server has accepted the name, so it needs no escaping. */
    text_format(&route, "/v1/subscribers/%s/ack?position=%s", own->name, lsn_text(position).text);
    CL_TRY(remote_open(&request, "POST", own->log, text_string(&route), error));
    own->remote_stored = position;
    return CHANGELOG_OK;
}

changelog_status subscription_store(subscription *own, uint64_t position, changelog_error *error)
{
    if (is_url(own->log))
        return store_remotely(own, position, error);
    if (own->held == NULL) {
        changelog_status status = subscription_take(own, CHANGELOG_CREATE, error);

        if (status != CHANGELOG_OK)
            return status == CHANGELOG_ERROR_USAGE ? CHANGELOG_OK : status;
        CL_TRY(compare_filters(own, error));
    }
    if (position < changelog_subscriber_position(own->held))
        return changelog_subscriber_move(own->held, position, error);
    return changelog_subscriber_acknowledge(own->held, position, error);
}

changelog_status subscription_read(const subscription *own, changelog_reader *reader,
                                   uint64_t position, unsigned flags, changelog_error *error)
{
    changelog_reader_resume(reader, position);
    if (own->held != NULL)
        return changelog_reader_subscribe(reader, own->held, flags, error);
    /* Without a subscriber, 0 means "the oldest there is", which would hide what was removed. */
    if (changelog_log_get(own->state, CHANGELOG_LOG_START) != 0)
        changelog_reader_resume(reader, 1);
    CL_TRY(filters_apply(own->seen->filters, reader, error));
    return changelog_reader_add_log(reader, own->log, flags, error);
}

cl_selection subscription_take_tables(changelog_reader *reader)
{
    cl_selection *own = &reader->decoder.filters.selection;
    cl_selection taken = {own->tables, .exclude_tables = own->exclude_tables};

    own->tables = own->exclude_tables = NULL;
    return taken;
}
