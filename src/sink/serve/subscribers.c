#include "sink/serve/subscribers.h"

#include "sink/range.h"

/* Call `give_back` afterwards, whatever the outcome. */
static changelog_status take(request *self, subscription *own, bool creates, changelog_error *error)
{
    const changelog_subscriber_state *each;
    changelog_log *log;

    pthread_mutex_lock(&self->site->subscribers_lock);
    own->log = self->site->options.log;

    changelog_status status =
        creates ? subscription_open(own, false, error) : subscription_take(own, 0, error);
    if (status != CHANGELOG_ERROR_USAGE || changelog_log_open(own->log, &log, NULL) != CHANGELOG_OK)
        return status;
    if (!creates)
        self->status = MHD_HTTP_NOT_FOUND;
    for (size_t i = 0; (each = changelog_log_subscriber(log, i)) != NULL; i++)
        if (strcmp(each->name, own->name) == 0)
            self->status = MHD_HTTP_CONFLICT;
    changelog_log_close(log);
    return status;
}

static changelog_status give_back(request *self, subscription *own, changelog_status status)
{
    changelog_subscriber_close(own->held);
    own->held = NULL;
    pthread_mutex_unlock(&self->site->subscribers_lock);
    return status;
}

changelog_status subscriber_look_up(request *self, subscription *own, sink_page *page, bool *is_new,
                                    changelog_error *error)
{
    CL_TRY(request_require_subscriber(self, own->name, error));

    changelog_status status = take(self, own, true, error);
    if (status == CHANGELOG_OK) {
        uint64_t position = subscription_position(own);

        *is_new = changelog_subscriber_is_new(own->held);
        if (!page_read(own->log, own->name, page) || page->from != position)
            *page = (sink_page){.from = position};
        filters_copy_stored(&own->filters, own->held);
    }
    return give_back(self, own, status);
}

changelog_status subscriber_note_page(request *self, const char *name, sink_page page,
                                      changelog_error *error)
{
    subscription own = {.name = name};
    changelog_status status = take(self, &own, false, error);

    if (status == CHANGELOG_OK)
        status = page_write(own.log, name, &page, error);
    return give_back(self, &own, status);
}

changelog_status subscriber_begin_at(request *self, const char *name, uint64_t position,
                                     changelog_error *error)
{
    subscription own = {.name = name};
    changelog_status status = take(self, &own, false, error);

    if (status == CHANGELOG_OK)
        status = changelog_subscriber_move(own.held, position, error);
    return give_back(self, &own, status);
}

void subscriber_withdraw(request *self, const char *name)
{
    subscription own = {.name = name};
    changelog_error ignored;

    if (take(self, &own, false, &ignored) == CHANGELOG_OK)
        changelog_subscriber_remove(own.held, &ignored);
    give_back(self, &own, CHANGELOG_OK);
}

static changelog_status acknowledge(subscription *own, uint64_t *position, changelog_error *error)
{
    uint64_t last;

    CL_TRY(point_find(&(cl_point){.kind = CL_POINT_LATEST}, own->log, &last, error));
    if (*position > last)
        return cl_fail(error, CL_ERROR_ARGUMENT, "Give the Changelog-Position of an answer.",
                       "the position lies beyond the end of the log");
    CL_TRY(changelog_subscriber_acknowledge(own->held, *position, error));
    *position = subscription_position(own);
    return CHANGELOG_OK;
}

changelog_status route_acknowledge(request *self, changelog_error *error)
{
    CL_AUTO(cl_arena) arena = {0};
    CL_AUTO(cl_buffer) body = {0};
    subscription own = {.name = self->subscriber};
    cl_point point = {0};
    const option_spec table[] = {OPTION("position", 0, option_point, &point), {0}};

    CL_TRY(request_require_subscriber(self, own.name, error));
    CL_TRY(request_parameters(self, table, &arena, error));
    if (point.kind != CL_POINT_POSITION || point_is_inside_transaction(&point))
        return cl_fail(error, CL_ERROR_ARGUMENT, "Give the Changelog-Position of an answer.",
                       "position must be the end of a transaction, such as 0/1A2B3C8");

    changelog_status status = take(self, &own, false, error);
    if (status == CHANGELOG_OK)
        status = acknowledge(&own, &point.lsn, error);
    CL_TRY(give_back(self, &own, status));
    text_format(&self->detail, " subscriber=%s", own.name);
    text_format(&body, "{\"subscriber\":\"%s\",\"position\":\"", own.name);
    text_add_lsn(&body, point.lsn);
    text_add(&body, "\"}\n");
    request_answer(self, MHD_HTTP_OK, "application/json", response_of(&body));
    return CHANGELOG_OK;
}
