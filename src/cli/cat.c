/* `changelog cat`: its command line. cat_sink.c prints the changes. */
#include <unistd.h>

#include "cli/cat_sink.h"
#include "cli/color.h"
#include "cli/command.h"

static const char cat_help[] =
    "changelog cat prints the changes in a stream.\n"
    "\n"
    "Usage:\n"
    "  changelog cat [OPTION]... SOURCE...\n"
    "\n"
    "A SOURCE is a file, or - for standard input. Several read as one stream.\n"
    "It may also be the folder of a log, or the URL of changelog serve. The token for\n"
    "that is taken from CHANGELOG_TOKEN.\n"
    "\n"
    "Output options:\n"
    "  -F, --format=FORMAT         table (the default), jsonl, csv or sql\n"
    "      --color=WHEN            table: auto (the default), always or never\n"
    "      --text                  jsonl: every value as the string PostgreSQL prints\n"
    "      --raw                   csv: do not guard text that looks like a formula\n"
    "      --with-triggers         sql: leave the copy's triggers and foreign keys on\n"
    "\n"
    "Selection options:\n" FILTER_HELP
    "      --since=POS|TIME        only what comes after this point\n"
    "      --until=POS|TIME        only up to and including this point\n"
    "      --uncommitted           also streamed and prepared changes, as they arrive\n"
    "\n"
    "Options for a log:\n"
    "  -f, --follow                wait for new changes, until interrupted\n"
    "      --subscriber=NAME       go on where NAME stopped, and save its position;\n"
    "                              a new one starts at the oldest change and keeps\n"
    "                              the filters given\n"
    "\n"
    "POS is an LSN such as 0/1A2B3C8, or LSN:SEQ for one change. TIME is such as\n"
    "'2026-03-01 10:00' (local), 2026-03-01T10:00:00Z, yesterday or '15 minutes ago'.\n"
    "The point latest is the end of what a log holds now.\n";

static changelog_status option_format(const option_spec *option, char *value,
                                      changelog_error *error)
{
    static const char *const names[] = {"table", "jsonl", "csv", "sql", NULL};
    static const printer_format *const formats[] = {&table_format, &jsonl_format, &csv_format,
                                                    &sql_format};
    int index;

    CL_TRY(option_word(value, names, &index, error));
    *(const printer_format **)option->target = formats[index];
    return CHANGELOG_OK;
}

static changelog_status check_format(const cat_sink *cat, changelog_error *error)
{
    if (cat->options.raw && cat->format != &csv_format)
        return cl_fail_argument(error, "--raw applies only to --format csv");
    if (cat->options.with_triggers && cat->format != &sql_format)
        return cl_fail_argument(error, "--with-triggers applies only to --format sql");
    if (cat->base.uncommitted && cat->format->outcome == NULL)
        return cl_fail_argument(
            error, "--uncommitted cannot be used with --format %s, which cannot withdraw a change",
            cat->format->name);
    return CHANGELOG_OK;
}

static changelog_status check_range(const sink *base, changelog_error *error)
{
    const range *wanted = &base->range;
    bool has_since = wanted->since.kind != CL_POINT_NONE;

    if (base->uncommitted && (has_since || wanted->until.kind != CL_POINT_NONE))
        return cl_fail_argument(error,
                                "--uncommitted cannot be used with --since or --until, "
                                "because a change has no position or time before its commit");
    if (base->subscription.name != NULL && has_since)
        return cl_fail_argument(error, "--since cannot be used with --subscriber, which has a "
                                       "position of its own: see \"changelog subscribers move\"");
    if (base->subscription.name != NULL && point_is_inside_transaction(&wanted->until))
        return cl_fail_argument(
            error,
            "a subscriber cannot stop inside a transaction: give --until an LSN without a SEQ");
    if (range_is_reversed(wanted))
        return cl_fail_argument(error, "--since is later than --until, so nothing can match");
    return CHANGELOG_OK;
}

/* A path that does not exist passes here, so that opening it can say what is wrong. */
static bool may_be_one_log(char *const *paths)
{
    if (paths[0] == NULL || paths[1] != NULL || strcmp(paths[0], "-") == 0)
        return false;
    return input_is_log(paths[0]) || access(paths[0], F_OK) != 0;
}

static changelog_status read_arguments(cat_sink *cat, int argc, char **argv, changelog_error *error)
{
    sink *base = &cat->base;
    color_choice color = COLOR_AUTO;
    const option_spec table[] = {
        OPTION("format", 'F', option_format, &cat->format),
        OPTION("color", 0, option_color, &color),
        {.name = "colour"},
        OPTION_FLAG("text", 0, &cat->options.text),
        OPTION_FLAG("raw", 0, &cat->options.raw),
        OPTION_FLAG("with-triggers", 0, &cat->options.with_triggers),
        FILTER_OPTIONS(&base->subscription.filters),
        OPTION_FLAG("follow", 'f', &base->follow),
        OPTION("subscriber", 0, option_text, &base->subscription.name),
        OPTION("since", 0, option_point, &base->range.since),
        OPTION("until", 0, option_point, &base->range.until),
        OPTION_FLAG("uncommitted", 0, &base->uncommitted),
        {0},
    };

    CL_TRY(options_read(argc, argv, table, &base->paths, error));
    CL_TRY(check_format(cat, error));
    CL_TRY(check_range(base, error));
    if ((base->follow || base->subscription.name != NULL) && !may_be_one_log(base->paths))
        return cl_fail_argument(error, "%s needs the folder of a log as the only source",
                                base->follow ? "--follow" : "--subscriber");
    if (base->subscription.name != NULL && is_url(base->paths[0]) && cat->format->resume != NULL)
        return cl_fail_argument(error, "--format %s with --subscriber needs the log's folder",
                                cat->format->name);
    base->subscription.log = base->paths[0];
    cat->options.terminal = isatty(STDOUT_FILENO);
    cat->options.color = color_enabled(color, STDOUT_FILENO);
    return CHANGELOG_OK;
}

static changelog_status execute_cat(int argc, char **argv, changelog_error *error)
{
    cat_sink cat = {.base.type = &cat_sink_type, .format = &table_format};
    changelog_status status = read_arguments(&cat, argc, argv, error);

    if (status == CHANGELOG_OK)
        status = sink_run(&cat.base, error);
    sink_free(&cat.base);
    return status == CL_ERROR_STOPPED ? CHANGELOG_OK : status;
}

const command cat_command = {
    .name = "cat",
    .summary = "print changes as a table, JSON Lines, CSV or SQL",
    .help = cat_help,
    .execute = execute_cat,
};
