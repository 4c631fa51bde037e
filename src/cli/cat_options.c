#include "cat_options.h"

#include <strings.h>
#include <unistd.h>

#include "color.h"
#include "command.h"
#include "report.h"

const char cat_help[] =
    "changelog cat prints the changes in a stream.\n"
    "\n"
    "Usage:\n"
    "  changelog cat [OPTION]... SOURCE...\n"
    "\n"
    "A SOURCE is a file, or - for standard input. Several read as one stream.\n"
    "\n"
    "Output options:\n"
    "  -F, --format=FORMAT         table (the default), jsonl, csv or sql\n"
    "      --color=WHEN            table: auto (the default), always or never\n"
    "      --text                  jsonl: every value as the string PostgreSQL prints\n"
    "      --raw                   csv: do not guard text that looks like a formula\n"
    "      --with-triggers         sql: leave the copy's triggers and foreign keys on\n"
    "\n"
    "Selection options:\n"
    "  -t, --tables=LIST           only these tables: 'orders, sales.*'\n"
    "  -T, --exclude-tables=LIST   not these tables\n"
    "      --exclude-columns=LIST  not these columns: 'users(password, ssn)'\n"
    "      --watch-columns=LIST    only updates that may touch 'orders(status, total)'\n"
    "      --no-messages           no logical messages\n"
    "      --since=POS|TIME        only what comes after this point\n"
    "      --until=POS|TIME        only up to and including this point\n"
    "      --uncommitted           also streamed and prepared changes, as they arrive\n"
    "\n"
    "POS is an LSN such as 0/1A2B3C8, or LSN:SEQ for one change. TIME is such as\n"
    "'2026-03-01 10:00' (local), 2026-03-01T10:00:00Z, yesterday or '15 minutes ago'.\n";

enum {
    OPTION_COLOR = OPTION_FIRST_LONG,
    OPTION_TEXT,
    OPTION_RAW,
    OPTION_WITH_TRIGGERS,
    OPTION_EXCLUDE_COLUMNS,
    OPTION_WATCH_COLUMNS,
    OPTION_NO_MESSAGES,
    OPTION_SINCE,
    OPTION_UNTIL,
    OPTION_UNCOMMITTED
};

static const struct option long_options[] = {
    {"format", required_argument, NULL, 'F'},
    {"color", required_argument, NULL, OPTION_COLOR},
    {"colour", required_argument, NULL, OPTION_COLOR},
    {"text", no_argument, NULL, OPTION_TEXT},
    {"raw", no_argument, NULL, OPTION_RAW},
    {"with-triggers", no_argument, NULL, OPTION_WITH_TRIGGERS},
    {"tables", required_argument, NULL, 't'},
    {"exclude-tables", required_argument, NULL, 'T'},
    {"exclude-columns", required_argument, NULL, OPTION_EXCLUDE_COLUMNS},
    {"watch-columns", required_argument, NULL, OPTION_WATCH_COLUMNS},
    {"no-messages", no_argument, NULL, OPTION_NO_MESSAGES},
    {"since", required_argument, NULL, OPTION_SINCE},
    {"until", required_argument, NULL, OPTION_UNTIL},
    {"uncommitted", no_argument, NULL, OPTION_UNCOMMITTED},
    {0},
};

typedef struct parser {
    cat_options *options;
    changelog_reader *reader;
    color_choice color;
    buffer tables;
    buffer exclude_tables;
    buffer exclude_columns;
    buffer watch_columns;
} parser;

static int set_reader(parser *state, const char *name, const char *value)
{
    changelog_error error;

    if (changelog_reader_set(state->reader, name, value, &error) == CHANGELOG_OK)
        return EXIT_SUCCESS;
    report_failure(&error);
    return error.code == CHANGELOG_ERROR_USAGE ? EXIT_USAGE : EXIT_FAILURE;
}

/* A repeated option adds to its list: a second --exclude-columns must not reveal the first's. */
static int extend_list(parser *state, const char *name, buffer *list, const char *items)
{
    if (list->size > 0)
        buffer_add(list, ", ");
    buffer_add(list, items);
    return set_reader(state, name, buffer_string(list));
}

static int choose_format(cat_options *options, const char *name)
{
    static const printer_format *const formats[] = {&table_format, &jsonl_format, &csv_format,
                                                    &sql_format};

    for (size_t i = 0; i < lengthof(formats); i++) {
        if (strcasecmp(formats[i]->name, name) == 0) {
            options->format = formats[i];
            return EXIT_SUCCESS;
        }
    }
    return report_usage("cat", "unknown format \"%s\": choose table, jsonl, csv or sql", name);
}

static int apply_option(parser *state, int option, const char *value)
{
    cat_options *options = state->options;

    switch (option) {
    case 'F':
        return choose_format(options, value);
    case OPTION_COLOR:
        if (color_parse(value, &state->color))
            return EXIT_SUCCESS;
        return report_usage("cat", "invalid value \"%s\" for --color: choose auto, always or never",
                            value);
    case OPTION_TEXT:
        options->print.text = true;
        return EXIT_SUCCESS;
    case OPTION_RAW:
        options->print.raw = true;
        return EXIT_SUCCESS;
    case OPTION_WITH_TRIGGERS:
        options->print.with_triggers = true;
        return EXIT_SUCCESS;
    case 't':
        return extend_list(state, "tables", &state->tables, value);
    case 'T':
        return extend_list(state, "exclude-tables", &state->exclude_tables, value);
    case OPTION_EXCLUDE_COLUMNS:
        return extend_list(state, "exclude-columns", &state->exclude_columns, value);
    case OPTION_WATCH_COLUMNS:
        return extend_list(state, "watch-columns", &state->watch_columns, value);
    case OPTION_NO_MESSAGES:
        return set_reader(state, "messages", "off");
    case OPTION_SINCE:
        return bound_parse("--since", value, &options->since) ? EXIT_SUCCESS : EXIT_USAGE;
    case OPTION_UNTIL:
        return bound_parse("--until", value, &options->until) ? EXIT_SUCCESS : EXIT_USAGE;
    case OPTION_UNCOMMITTED:
        options->uncommitted = true;
        return set_reader(state, "uncommitted", "on");
    default:
        return EXIT_USAGE;
    }
}

static int check_combination(const cat_options *options)
{
    bool bounded = options->since.kind != BOUND_NONE || options->until.kind != BOUND_NONE;

    if (options->print.raw && options->format != &csv_format)
        return report_usage("cat", "--raw applies only to --format csv");
    if (options->print.with_triggers && options->format != &sql_format)
        return report_usage("cat", "--with-triggers applies only to --format sql");
    if (options->uncommitted && options->format->outcome == NULL)
        return report_usage("cat",
                            "--uncommitted cannot be used with --format %s, which cannot "
                            "withdraw a change",
                            options->format->name);
    if (options->uncommitted && bounded)
        return report_usage("cat", "--uncommitted cannot be used with --since or --until, because "
                                   "a change has no position or time before its commit");
    if (bound_is_after(&options->since, &options->until))
        return report_usage("cat", "--since is later than --until, so nothing can match");
    return EXIT_SUCCESS;
}

int cat_options_parse(cat_options *options, changelog_reader *reader, int argc, char **argv)
{
    parser state = {.options = options, .reader = reader};
    int status = EXIT_SUCCESS;
    int option;

    *options = (cat_options){.format = &table_format};
    while (status == EXIT_SUCCESS &&
           (option = command_next_option(argc, argv, ":F:t:T:", long_options)) != OPTION_END)
        status = apply_option(&state, option, optarg);
    options->print.terminal = isatty(STDOUT_FILENO);
    options->print.color = color_enabled(state.color, STDOUT_FILENO);

    buffer_free(&state.tables);
    buffer_free(&state.exclude_tables);
    buffer_free(&state.exclude_columns);
    buffer_free(&state.watch_columns);
    return status == EXIT_SUCCESS ? check_combination(options) : status;
}
