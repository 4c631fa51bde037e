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
    "It may also be the folder of a log.\n"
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
    "'2026-03-01 10:00' (local), 2026-03-01T10:00:00Z, yesterday or '15 minutes ago'.\n";

enum {
    OPTION_COLOR = OPTION_AFTER_FILTERS,
    OPTION_TEXT,
    OPTION_RAW,
    OPTION_WITH_TRIGGERS,
    OPTION_SUBSCRIBER,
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
    FILTER_LONG_OPTIONS,
    {"follow", no_argument, NULL, 'f'},
    {"subscriber", required_argument, NULL, OPTION_SUBSCRIBER},
    {"since", required_argument, NULL, OPTION_SINCE},
    {"until", required_argument, NULL, OPTION_UNTIL},
    {"uncommitted", no_argument, NULL, OPTION_UNCOMMITTED},
    {0},
};

static int choose_format(cat_options *options, const char *name)
{
    static const printer_format *const formats[] = {&table_format, &jsonl_format, &csv_format,
                                                    &sql_format};

    for (size_t i = 0; i < CL_LENGTH(formats); i++) {
        if (strcasecmp(formats[i]->name, name) == 0) {
            options->format = formats[i];
            return EXIT_SUCCESS;
        }
    }
    return report_usage("cat", "unknown format \"%s\": choose table, jsonl, csv or sql", name);
}

static int apply_option(cat_options *options, color_choice *color, int option, const char *value)
{
    switch (option) {
    case 'F':
        return choose_format(options, value);
    case OPTION_COLOR:
        if (color_parse(value, color))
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
    case 'f':
        options->follow = true;
        return EXIT_SUCCESS;
    case OPTION_SUBSCRIBER:
        options->subscriber = value;
        return EXIT_SUCCESS;
    case OPTION_SINCE:
        return bound_parse("--since", value, &options->since) ? EXIT_SUCCESS : EXIT_USAGE;
    case OPTION_UNTIL:
        return bound_parse("--until", value, &options->until) ? EXIT_SUCCESS : EXIT_USAGE;
    case OPTION_UNCOMMITTED:
        options->uncommitted = true;
        return EXIT_SUCCESS;
    default:
        return filters_add(&options->filters, option, value);
    }
}

static int check_combination(const cat_options *options)
{
    bool bounded = options->since.kind != CL_POINT_NONE || options->until.kind != CL_POINT_NONE;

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
    if (options->subscriber != NULL && options->since.kind != CL_POINT_NONE)
        return report_usage("cat", "--since cannot be used with --subscriber, which has a position "
                                   "of its own: see \"changelog subscribers move\"");
    if (options->subscriber != NULL && options->until.kind == CL_POINT_POSITION &&
        options->until.seq != CL_LAST_SEQ)
        return report_usage("cat", "a subscriber cannot stop inside a transaction: give --until an "
                                   "LSN without a SEQ");
    if (bound_is_after(&options->since, &options->until))
        return report_usage("cat", "--since is later than --until, so nothing can match");
    return EXIT_SUCCESS;
}

int cat_options_parse(cat_options *options, int argc, char **argv)
{
    color_choice color = {0};
    int status = EXIT_SUCCESS;
    int option;

    *options = (cat_options){.format = &table_format};
    while (status == EXIT_SUCCESS &&
           (option = command_next_option(argc, argv, ":F:f" FILTER_LETTERS, long_options)) !=
               OPTION_END)
        status = apply_option(options, &color, option, optarg);
    options->print.terminal = isatty(STDOUT_FILENO);
    options->print.color = color_enabled(color, STDOUT_FILENO);
    return status == EXIT_SUCCESS ? check_combination(options) : status;
}
