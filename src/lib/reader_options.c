#include "lib/reader.h"

#include "common/settings.h"

#include <stdlib.h>

static changelog_status bad_value(const char *name, const char *value, const char *hint,
                                  changelog_error *error)
{
    return cl_fail(error, CHANGELOG_ERROR_USAGE, hint, "invalid value for %s: \"%s\"", name, value);
}

static changelog_status set_list(changelog_reader *reader, const char *name, const char *value,
                                 cl_list_form form, const cl_entry **list, changelog_error *error)
{
    char problem[CL_PROBLEM_SIZE];
    const cl_entry *parsed;

    if (!cl_list_parse(value, form, &reader->option_arena, &parsed, problem))
        return cl_fail(error, CHANGELOG_ERROR_USAGE, cl_list_hint(form),
                       "invalid value for %s: %s of \"%s\"", name, problem, value);
    if (!parsed && list == &reader->decoder.filters.selection.tables)
        return bad_value(name, value, cl_list_hint(form), error);
    /* A list that is set again grows, so that an exclusion is never lost. */
    while (*list)
        list = (const cl_entry **)&(*list)->next;
    *list = parsed;
    return CHANGELOG_OK;
}

static changelog_status set_bool(const char *name, const char *value, bool *flag, bool inverted,
                                 changelog_error *error)
{
    if (!cl_parse_bool(value, flag))
        return bad_value(name, value, "Use on or off.", error);
    *flag ^= inverted;
    return CHANGELOG_OK;
}

static changelog_status set_size(const char *name, const char *value, uint64_t *size,
                                 changelog_error *error)
{
    return cl_parse_size(value, size) ? CHANGELOG_OK
                                      : bad_value(name, value, "Give a size, such as 64MB.", error);
}

static changelog_status set_text(const char *value, char **text, changelog_error *error)
{
    char *copy = strdup(value);

    if (!copy)
        return cl_fail_memory(error);
    free(*text);
    *text = copy;
    return CHANGELOG_OK;
}

changelog_status changelog_reader_set(changelog_reader *reader, const char *name, const char *value,
                                      changelog_error *error)
{
    cl_filters *filters = &reader->decoder.filters;
    cl_selection *selection = &filters->selection;
    cl_assembler *assembler = &reader->assembler;

    if (reader->started)
        return cl_fail(error, CHANGELOG_ERROR_USAGE, NULL, "cannot set %s once reading has begun",
                       name);
    if (strcmp(name, "tables") == 0)
        return set_list(reader, name, value, CL_LIST_TABLES, &selection->tables, error);
    if (strcmp(name, "exclude-tables") == 0)
        return set_list(reader, name, value, CL_LIST_TABLES, &selection->exclude_tables, error);
    if (strcmp(name, "exclude-columns") == 0)
        return set_list(reader, name, value, CL_LIST_COLUMNS, &selection->exclude_columns, error);
    if (strcmp(name, "watch-columns") == 0)
        return set_list(reader, name, value, CL_LIST_COLUMNS, &selection->watch_columns, error);
    if (strcmp(name, "messages") == 0)
        return set_bool(name, value, &filters->drop_messages, true, error);
    if (strcmp(name, "uncommitted") == 0)
        return set_bool(name, value, &assembler->uncommitted, false, error);
    if (strcmp(name, "spool-directory") == 0)
        return set_text(value, &assembler->budget.directory, error);
    if (strcmp(name, "spool-memory") == 0)
        return set_size(name, value, &assembler->budget.limit, error);
    if (strcmp(name, "max-row-size") == 0)
        return set_size(name, value, &assembler->unpacker.max_row_size, error);
    return cl_fail(error, CHANGELOG_ERROR_USAGE,
                   "The options are tables, exclude-tables, exclude-columns, watch-columns, "
                   "messages, uncommitted, spool-directory, spool-memory and max-row-size.",
                   "unknown reader option \"%s\"", name);
}
