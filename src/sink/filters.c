#include "sink/filters.h"

#include "common/program/text.h"

/* Each list has the name of its option. The last filter is set by the flag --no-messages. */
static const char *const names[FILTER_COUNT] = {"tables", "exclude-tables", "exclude-columns",
                                                "watch-columns", "messages"};

changelog_status option_filter(const option_spec *option, char *value, changelog_error *error)
{
    filters *given = option->target;
    size_t kind = 0;

    while (kind < FILTER_COUNT - 1 && strcmp(names[kind], option->name) != 0)
        kind++;

    /* A repeated option adds to its list, or a second --exclude-columns would undo the first. */
    cl_buffer *list = &given->values[kind];
    if (kind == FILTER_COUNT - 1)
        list->size = 0;
    text_format(list, "%s%s", list->size > 0 ? ", " : "", option->is_flag ? "off" : value);

    changelog_reader *trial = allocated(changelog_reader_new());
    changelog_status status = changelog_reader_set(trial, names[kind], text_string(list), error);
    changelog_reader_free(trial);
    return status == CHANGELOG_ERROR_USAGE ? cl_recode(error, CL_ERROR_ARGUMENT) : status;
}

filter_list filters_list(const filters *given)
{
    filter_list list = {0};

    for (size_t kind = 0; kind < FILTER_COUNT; kind++) {
        list.words[2 * kind] = names[kind];
        list.words[2 * kind + 1] = given->values[kind].size > 0 ? given->values[kind].text : NULL;
    }
    return list;
}

void filters_copy_stored(filters *given, const changelog_subscriber *subscriber)
{
    for (size_t kind = 0; kind < FILTER_COUNT; kind++) {
        const char *stored = changelog_subscriber_filter(subscriber, names[kind]);

        given->values[kind].size = 0;
        text_format(&given->values[kind], "%s", stored ? stored : "");
    }
}

bool filters_are_empty(const filters *given)
{
    for (size_t kind = 0; kind < FILTER_COUNT; kind++)
        if (given->values[kind].size > 0)
            return false;
    return true;
}

void filters_free(filters *given)
{
    for (size_t kind = 0; kind < FILTER_COUNT; kind++)
        cl_buffer_free(&given->values[kind]);
}

changelog_status filters_apply(const char *const *list, changelog_reader *reader,
                               changelog_error *error)
{
    for (; list[0] != NULL; list += 2)
        if (list[1] != NULL)
            CL_TRY(changelog_reader_set(reader, list[0], list[1], error));
    return CHANGELOG_OK;
}
