#include "subscription.h"

#include "report.h"

static const struct {
    int option;
    const char *name;
} kinds[FILTER_COUNT] = {{'t', "tables"},
                         {'T', "exclude-tables"},
                         {OPTION_EXCLUDE_COLUMNS, "exclude-columns"},
                         {OPTION_WATCH_COLUMNS, "watch-columns"},
                         {OPTION_NO_MESSAGES, "messages"}};

static const char *value_of(const filters *given, size_t kind)
{
    return given->values[kind].size > 0 ? given->values[kind].text : NULL;
}

static int check_value(const char *name, const char *value)
{
    changelog_reader *trial = allocated(changelog_reader_new());
    changelog_error error;
    changelog_status status = changelog_reader_set(trial, name, value, &error);

    changelog_reader_free(trial);
    if (status == CHANGELOG_OK)
        return EXIT_SUCCESS;
    report_failure(&error);
    return status == CHANGELOG_ERROR_USAGE ? EXIT_USAGE : EXIT_FAILURE;
}

int filters_add(filters *given, int option, const char *value)
{
    size_t kind = 0;

    while (kind < FILTER_COUNT && kinds[kind].option != option)
        kind++;
    if (kind == FILTER_COUNT)
        return EXIT_USAGE;

    /* A repeated option adds to its list: a second --exclude-columns must not reveal the first's.
     */
    cl_buffer *list = &given->values[kind];
    if (option == OPTION_NO_MESSAGES)
        list->size = 0;
    if (list->size > 0)
        text_add(list, ", ");
    text_add(list, option == OPTION_NO_MESSAGES ? "off" : value);
    return check_value(kinds[kind].name, text_string(list));
}

bool filters_are_empty(const filters *given)
{
    for (size_t kind = 0; kind < FILTER_COUNT; kind++)
        if (value_of(given, kind) != NULL)
            return false;
    return true;
}

int filters_apply(const filters *given, changelog_reader *reader)
{
    changelog_error error;

    for (size_t kind = 0; kind < FILTER_COUNT; kind++)
        if (value_of(given, kind) != NULL &&
            changelog_reader_set(reader, kinds[kind].name, value_of(given, kind), &error) < 0)
            return report_failure(&error);
    return EXIT_SUCCESS;
}

typedef struct filter_list {
    const char *words[2 * FILTER_COUNT + 1];
} filter_list;

static filter_list list_of(const filters *given)
{
    filter_list list = {0};

    for (size_t kind = 0; kind < FILTER_COUNT; kind++) {
        list.words[2 * kind] = kinds[kind].name;
        list.words[2 * kind + 1] = value_of(given, kind);
    }
    return list;
}

int filters_store(const filters *given, changelog_subscriber *subscriber)
{
    changelog_error error;

    if (changelog_subscriber_set_filters(subscriber, list_of(given).words, &error) < 0)
        return report_failure(&error);
    return EXIT_SUCCESS;
}

void filters_free(filters *given)
{
    for (size_t kind = 0; kind < FILTER_COUNT; kind++)
        cl_buffer_free(&given->values[kind]);
}

static int check_stored(const filters *given, const changelog_subscriber *subscriber,
                        const char *name)
{
    for (size_t kind = 0; kind < FILTER_COUNT; kind++) {
        const char *stored = changelog_subscriber_filter(subscriber, kinds[kind].name);
        const char *wanted = value_of(given, kind);

        if (wanted == NULL || (stored != NULL && strcmp(stored, wanted) == 0))
            continue;
        if (stored == NULL)
            notice_error("subscriber \"%s\" exists, and has no filter %s", name, kinds[kind].name);
        else
            notice_error("subscriber \"%s\" exists, and its filter %s is \"%s\"", name,
                         kinds[kind].name, stored);
        notice_hint("Leave the option out, use another name, or change the subscriber with "
                    "\"changelog subscribers filter\".");
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

int subscriber_open(const char *log, const char *name, unsigned flags, const filters *given,
                    changelog_subscriber **subscriber)
{
    changelog_error error;

    if (changelog_subscriber_open(log, name, flags, list_of(given).words, subscriber, &error) < 0)
        return report_failure(&error);
    return EXIT_SUCCESS;
}

int subscription_open(const char *log, const char *name, const filters *given,
                      changelog_subscriber **subscriber)
{
    int status = subscriber_open(log, name, CHANGELOG_CREATE, given, subscriber);

    return status == EXIT_SUCCESS ? check_stored(given, *subscriber, name) : status;
}
