#include "capture/pgoutput/options.h"

#include "common/settings.h"
#include "server/sql_text.h"

static bool read_choice(const char *value, const char *off, const char *on, bool *choice)
{
    *choice = cl_is_word(value, on);
    return *choice || cl_is_word(value, off);
}

static bool read_frame_size(const char *value, size_t *size)
{
    uint64_t bytes = 0;

    cl_size_parse(value, &bytes, NULL);
    *size = (size_t)bytes;
    return bytes >= CL_SMALLEST_FRAME_SIZE && bytes <= CL_MAX_BODY_SIZE;
}

static changelog_status check(bool is_valid, const plugin_option *option, const char *accepted,
                              changelog_error *error)
{
    if (is_valid)
        return CHANGELOG_OK;
    cl_refuse(error, "invalid value for option \"%s\": \"%s\"", option->name, option->value);
    return cl_hint(error, "Accepted values are %s.", accepted);
}

static changelog_status read_list(stock_options *options, const plugin_option *option,
                                  cl_list_form form, const cl_entry **list, changelog_error *error)
{
    bool needs_entry = list == &options->selection.tables || list == &options->publications;
    changelog_error cause = {.message = "nothing is named"};

    if (cl_list_parse(option->value, form, &options->lists, list, &cause) == CHANGELOG_OK &&
        (*list != NULL || !needs_entry))
        return CHANGELOG_OK;
    return cl_fail(error, CL_ERROR_REFUSED, cl_list_hint(form),
                   "invalid value for option \"%s\": \"%s\". In this list, %s.", option->name,
                   option->value, cause.message);
}

static changelog_status read_option(stock_options *options, const plugin_option *option,
                                    changelog_error *error)
{
    const char *name = option->name;
    const char *value = option->value;
    bool unused;
    const struct {
        const char *name;
        bool *flag;
        const cl_entry **list;
        cl_list_form form;
    } plain[] = {
        {"repeat-schemas", .flag = &options->writer.repeat_schemas},
        {"partition-root", .flag = &options->under_roots},
        {"messages", .flag = &options->messages},
        {"rewrites", .flag = &unused},
        {"streaming", .flag = &unused},
        {"tables", NULL, &options->selection.tables, CL_LIST_TABLES},
        {"exclude-tables", NULL, &options->selection.exclude_tables, CL_LIST_TABLES},
        {"exclude-columns", NULL, &options->selection.exclude_columns, CL_LIST_COLUMNS},
        {"watch-columns", NULL, &options->selection.watch_columns, CL_LIST_COLUMNS},
        {"publications", NULL, &options->publications, CL_LIST_NAMES},
    };

    for (size_t i = 0; i < CL_LENGTH(plain); i++) {
        if (strcmp(name, plain[i].name) != 0)
            continue;
        if (plain[i].list != NULL)
            return read_list(options, option, plain[i].form, plain[i].list, error);
        return check(cl_bool_parse(value, plain[i].flag, NULL) == CHANGELOG_OK, option,
                     "on and off", error);
    }
    if (strcmp(name, "compression") == 0)
        return check(read_choice(value, "none", "lz4", &options->writer.compress), option,
                     "none and lz4", error);
    if (strcmp(name, "row-image") == 0)
        return check(read_choice(value, "full", "changed", &options->changed_only), option,
                     "full and changed", error);
    if (strcmp(name, "origin") == 0)
        return check(read_choice(value, "any", "none", &options->local_only), option,
                     "any and none", error);
    if (strcmp(name, "max-frame-size") == 0)
        return check(read_frame_size(value, &options->writer.max_frame_size), option,
                     "sizes from 1kB to 64MB, such as 256kB", error);
    if (strcmp(name, "format-version") == 0)
        return check(cl_is_word(value, "1"), option, "1, and no other", error);
    return cl_fail(error, CL_ERROR_REFUSED,
                   "With pgoutput too, -o takes the options of pg_changelog, such as publications, "
                   "tables and exclude-columns.",
                   "unknown option \"%s\"", name);
}

changelog_status stock_options_parse(stock_options *options, const plugin_options *given,
                                     changelog_error *error)
{
    stock_options_free(options);
    *options =
        (stock_options){.writer = {.compress = true, .max_frame_size = CL_DEFAULT_FRAME_SIZE},
                        .messages = true,
                        .under_roots = true};
    for (size_t i = 0; i < given->count; i++)
        CL_TRY(read_option(options, &given->items[i], error));
    return CHANGELOG_OK;
}

changelog_status stock_options_read(stock_options *options, const plugin_options *given,
                                    changelog_error *error)
{
    CL_TRY(stock_options_parse(options, given, error));
    if (options->publications != NULL)
        return CHANGELOG_OK;
    return cl_fail(error, CL_ERROR_REFUSED,
                   "Add -o publications=NAME. \"changelog doctor --plugin pgoutput\" prints a "
                   "statement that creates one.",
                   "pgoutput sends only the tables of publications, and none is named");
}

void stock_options_free(stock_options *options)
{
    cl_arena_free(&options->lists);
}

/* Messages are always asked for, since a transaction's context is one. */
plugin_options stock_options_for_server(const stock_options *options, int version)
{
    CL_AUTO(cl_buffer) names = {0};
    plugin_options told = {0};

    for (const cl_entry *entry = options->publications; entry != NULL; entry = entry->next) {
        text_add(&names, names.size == 0 ? "publication_names=" : ",");
        sql_add_quoted(&names, entry->table->text, '"', "\"");
    }
    plugin_options_add(&told, text_string(&names));
    plugin_options_add(&told, "proto_version=1");
    plugin_options_add(&told, "messages=true");
    if (options->local_only && version >= 160000)
        plugin_options_add(&told, "origin=none");
    return told;
}
