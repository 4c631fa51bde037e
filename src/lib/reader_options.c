#include "lib/reader.h"

#include "common/settings.h"

#include <stdlib.h>

static changelog_status set_list(changelog_reader *reader, const char *value, cl_list_form form,
                                 const cl_entry **list, changelog_error *error)
{
    const cl_entry *parsed;

    CL_TRY(cl_list_parse(value, form, &reader->option_arena, &parsed, error));
    if (!parsed && list == &reader->decoder.filters.selection.tables)
        return cl_fail(error, CHANGELOG_ERROR_USAGE, cl_list_hint(form), "nothing is named");
    /* A list that is set again grows, so that an exclusion is never lost. */
    while (*list)
        list = (const cl_entry **)&(*list)->next;
    *list = parsed;
    return CHANGELOG_OK;
}

static changelog_status set_messages(const char *value, cl_filters *filters, changelog_error *error)
{
    bool wanted;

    CL_TRY(cl_bool_parse(value, &wanted, error));
    filters->drop_messages = !wanted;
    return CHANGELOG_OK;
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

/* Gives CHANGELOG_END if there is no such option. */
static changelog_status set_option(changelog_reader *reader, const char *name, const char *value,
                                   changelog_error *error)
{
    cl_selection *selection = &reader->decoder.filters.selection;
    cl_assembler *assembler = &reader->assembler;

    if (strcmp(name, "tables") == 0)
        return set_list(reader, value, CL_LIST_TABLES, &selection->tables, error);
    if (strcmp(name, "exclude-tables") == 0)
        return set_list(reader, value, CL_LIST_TABLES, &selection->exclude_tables, error);
    if (strcmp(name, "exclude-columns") == 0)
        return set_list(reader, value, CL_LIST_COLUMNS, &selection->exclude_columns, error);
    if (strcmp(name, "watch-columns") == 0)
        return set_list(reader, value, CL_LIST_COLUMNS, &selection->watch_columns, error);
    if (strcmp(name, "messages") == 0)
        return set_messages(value, &reader->decoder.filters, error);
    if (strcmp(name, "uncommitted") == 0)
        return cl_bool_parse(value, &assembler->uncommitted, error);
    if (strcmp(name, "spool-directory") == 0)
        return set_text(value, &assembler->budget.directory, error);
    if (strcmp(name, "spool-memory") == 0)
        return cl_size_parse(value, &assembler->budget.limit, error);
    if (strcmp(name, "max-row-size") == 0)
        return cl_size_parse(value, &assembler->unpacker.max_row_size, error);
    return CHANGELOG_END;
}

changelog_status changelog_reader_set(changelog_reader *reader, const char *name, const char *value,
                                      changelog_error *error)
{
    changelog_status status;
    changelog_error cause;

    if (reader->started)
        return cl_fail(error, CHANGELOG_ERROR_USAGE, NULL, "cannot set %s once reading has begun",
                       name);
    status = set_option(reader, name, value, &cause);
    if (status == CHANGELOG_END)
        return cl_fail(error, CHANGELOG_ERROR_USAGE,
                       "The options are tables, exclude-tables, exclude-columns, watch-columns, "
                       "messages, uncommitted, spool-directory, spool-memory and max-row-size.",
                       "unknown reader option \"%s\"", name);
    return status == CHANGELOG_OK ? status : cl_fail_setting(error, name, value, &cause);
}
