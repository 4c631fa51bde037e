#include "subscription.h"

#include "report.h"

void subscription_report(const changelog_error *error)
{
    report_failure(error);
    if (error->code == CHANGELOG_ERROR_INCOMPLETE || error->code == CHANGELOG_ERROR_ORDER)
        notice_hint("A position in Kafka overrides the subscriber's. To give it up, delete the "
                    "topic pg_changelog-position.PREFIX.");
}

static bool succeeded(changelog_status status, const changelog_error *error)
{
    if (status != CHANGELOG_OK)
        subscription_report(error);
    return status == CHANGELOG_OK;
}

/* Those that were given, and otherwise those that the subscriber has. */
static void list_filters(const subscription *feed, const char *list[2 * FILTER_COUNT + 1])
{
    for (size_t i = 0; i < FILTER_COUNT; i++) {
        const cl_buffer *given = &feed->chosen->filters[i];

        *list++ = filter_names[i];
        *list++ = given->size > 0 ? given->text
                  : feed->held    ? changelog_subscriber_filter(feed->held, filter_names[i])
                                  : NULL;
    }
    *list = NULL;
}

static changelog_status take(subscription *feed, changelog_error *error)
{
    const options *chosen = feed->chosen;
    const char *filters[2 * FILTER_COUNT + 1];

    list_filters(feed, filters);
    return changelog_subscriber_open(chosen->log, chosen->subscriber.text, CHANGELOG_CREATE,
                                     filters, &feed->held, error);
}

static bool store_filters(subscription *feed)
{
    const char *filters[2 * FILTER_COUNT + 1];
    changelog_error error;

    list_filters(feed, filters);
    return succeeded(changelog_subscriber_set_filters(feed->held, filters, &error), &error);
}

static const changelog_subscriber_state *find(const changelog_log *state, const char *name)
{
    const changelog_subscriber_state *each;

    for (size_t i = 0; (each = changelog_log_subscriber(state, i)); i++)
        if (strcmp(each->name, name) == 0)
            return each;
    return NULL;
}

bool subscription_open(subscription *feed, const options *chosen)
{
    changelog_error refusal, error;

    feed->chosen = chosen;

    changelog_status taken = take(feed, &refusal);
    if (taken != CHANGELOG_OK && taken != CHANGELOG_ERROR_USAGE)
        return succeeded(taken, &refusal);
    if (!succeeded(changelog_log_open(chosen->log, &feed->state, &error), &error))
        return false;
    feed->own = find(feed->state, chosen->subscriber.text);
    if (feed->own)
        return !feed->held || store_filters(feed);
    if (succeeded(taken, &refusal))
        notice_error("the subscriber \"%s\" was removed just now", chosen->subscriber.text);
    return false;
}

void subscription_close(subscription *feed)
{
    changelog_subscriber_close(feed->held);
    changelog_log_close(feed->state);
    *feed = (subscription){0};
}

static void on_warning(void *context, const char *text)
{
    (void)context;
    notice_warning("%s", text);
}

static const char *filter_value(const subscription *feed, size_t filter)
{
    if (feed->chosen->filters[filter].size > 0)
        return feed->chosen->filters[filter].text;
    for (const char *const *pair = feed->own->filters; *pair; pair += 2)
        if (strcmp(pair[0], filter_names[filter]) == 0)
            return pair[1];
    return NULL;
}

static changelog_status read_unheld(const subscription *feed, changelog_reader *reader,
                                    uint64_t lsn, unsigned flags, changelog_error *error)
{
    changelog_status status = CHANGELOG_OK;

    for (size_t i = 0; i < FILTER_COUNT && status == CHANGELOG_OK; i++)
        if (filter_value(feed, i))
            status = changelog_reader_set(reader, filter_names[i], filter_value(feed, i), error);
    changelog_reader_resume(reader, lsn);
    return status == CHANGELOG_OK
               ? changelog_reader_add_log(reader, feed->chosen->log, flags, error)
               : status;
}

changelog_reader *subscription_read(subscription *feed, uint64_t lsn)
{
    unsigned flags = feed->chosen->once ? 0 : CHANGELOG_FOLLOW;
    changelog_error error;

    if (!subscription_follow(feed, lsn))
        return NULL;

    changelog_reader *reader = allocated(changelog_reader_new());
    changelog_reader_on_warning(reader, on_warning, NULL);
    if (succeeded(feed->held ? changelog_reader_subscribe(reader, feed->held, flags, &error)
                             : read_unheld(feed, reader, lsn, flags, &error),
                  &error))
        return reader;
    changelog_reader_free(reader);
    return NULL;
}

bool subscription_follow(subscription *feed, uint64_t lsn)
{
    changelog_error error;

    if (!feed->held) {
        changelog_status taken = take(feed, &error);

        if (taken == CHANGELOG_ERROR_USAGE)
            return true;
        if (!succeeded(taken, &error) || !store_filters(feed))
            return false;
    }
    if (lsn < changelog_subscriber_position(feed->held))
        return succeeded(changelog_subscriber_move(feed->held, lsn, &error), &error);
    return succeeded(changelog_subscriber_acknowledge(feed->held, lsn, &error), &error);
}
