/* changelog capture: its options, and opening the log. */
#include "capture/capture.h"

#include <strings.h>

#include "capture/slot.h"
#include "command.h"
#include "common/program/units.h"
#include "report.h"

static const char capture_help[] =
    "changelog capture creates a slot, copies the existing rows, and follows the\n"
    "changes into a log. The same command resumes after any interruption.\n"
    "\n"
    "Usage:\n"
    "  changelog capture -d CONNINFO --slot NAME --log DIR [OPTION]...\n"
    "\n"
    "Options:\n"
    "  -S, --slot=NAME             the replication slot; created if the log is new\n"
    "  -l, --log=DIR               the log's folder; created if it is missing\n"
    "  -o, --option=NAME=VALUE     an option of the plugin: -o 'tables=orders, sales.*'\n"
    "      --once                  stop after catching up with the present\n"
    "      --no-snapshot           do not copy the existing rows\n"
    "  -j, --jobs=N                copy over this many connections (default 1)\n"
    "      --catch-up-window=SIZE  read a backlog through SQL, this much WAL at a time\n"
    "                              (default 256MB); 0 always streams\n"
    "\n"
    "Retention options (all off by default):\n"
    "      --retain-age=DURATION   remove older segments that all subscribers have read\n"
    "      --retain-size=SIZE      remove such segments while the log is larger\n"
    "      --max-size=SIZE         remove segments beyond this size, read or not\n"
    "      --segment-size=SIZE     begin a new file after this much (default 16MB)\n"
    "\n"
    "Recovery options:\n"
    "      --accept-gap            if the slot is lost or has moved, reload every table\n"
    "      --change-options        accept other -o options, and reload every table\n"
    "\n" SERVER_HELP;

enum {
    OPTION_ONCE = OPTION_FIRST_LONG,
    OPTION_NO_SNAPSHOT,
    OPTION_WINDOW,
    OPTION_ACCEPT_GAP,
    OPTION_CHANGE_OPTIONS,
    OPTION_FIRST_OF_WRITER
};

/* The first are passed to the log's writer under the same names. */
static const struct option long_options[] = {
    {"retain-age", required_argument, NULL, OPTION_FIRST_OF_WRITER},
    {"retain-size", required_argument, NULL, OPTION_FIRST_OF_WRITER + 1},
    {"max-size", required_argument, NULL, OPTION_FIRST_OF_WRITER + 2},
    {"segment-size", required_argument, NULL, OPTION_FIRST_OF_WRITER + 3},
    {"slot", required_argument, NULL, 'S'},
    {"log", required_argument, NULL, 'l'},
    {"option", required_argument, NULL, 'o'},
    {"jobs", required_argument, NULL, 'j'},
    {"once", no_argument, NULL, OPTION_ONCE},
    {"no-snapshot", no_argument, NULL, OPTION_NO_SNAPSHOT},
    {"catch-up-window", required_argument, NULL, OPTION_WINDOW},
    {"accept-gap", no_argument, NULL, OPTION_ACCEPT_GAP},
    {"change-options", no_argument, NULL, OPTION_CHANGE_OPTIONS},
    SERVER_LONG_OPTIONS,
    {0},
};

bool capture_parse_jobs(capture *run, const char *command_name, const char *text)
{
    char *end;
    long jobs = strtol(text, &end, 10);

    if (*end != '\0' || jobs < 1 || jobs > MOST_JOBS) {
        report_usage(command_name, "invalid value \"%s\" for --jobs: give a number from 1 to %d",
                     text, MOST_JOBS);
        return false;
    }
    run->jobs = (int)jobs;
    return true;
}

static bool add_plugin_option(capture *run, const char *assignment)
{
    plugin_options one = {0};
    bool valid = true;

    plugin_options_add(&one, assignment);

    const char *name = one.items[0].name;
    if (*name == '\0' || plugin_options_get(&run->options, name) != NULL) {
        report_usage("capture", "-o \"%s\" %s", assignment,
                     *name ? "repeats an option: separate the entries of a list with commas"
                           : "has no name");
        valid = false;
    } else if (strcmp(name, "streaming") != 0) {
        plugin_options_add(&run->options, assignment);
    } else if (strcasecmp(one.items[0].value, "off") != 0) {
        notice_warning("ignoring the option streaming, since a log holds only committed "
                       "transactions");
    }
    plugin_options_free(&one);
    return valid;
}

static bool apply_option(capture *run, int option, char *value)
{
    switch (option) {
    case 'S':
        run->slot = value;
        return true;
    case 'l':
        run->log = value;
        return true;
    case 'o':
        return add_plugin_option(run, value);
    case 'j':
        return capture_parse_jobs(run, "capture", value);
    case OPTION_ONCE:
        return run->once = true;
    case OPTION_NO_SNAPSHOT:
        return run->no_snapshot = true;
    case OPTION_WINDOW:
        return size_option("catch-up-window", value, &run->window);
    case OPTION_ACCEPT_GAP:
        return run->accept_gap = true;
    case OPTION_CHANGE_OPTIONS:
        return run->change_options = true;
    default:
        if (option < OPTION_FIRST_OF_WRITER)
            return server_address_option(&run->address, option, value);
        run->writer_options[option - OPTION_FIRST_OF_WRITER] = value;
        return true;
    }
}

static int parse_options(capture *run, int argc, char **argv)
{
    int option;

    while ((option = command_next_option(argc, argv, ":S:l:o:j:" SERVER_LETTERS, long_options)) !=
           OPTION_END)
        if (!apply_option(run, option, optarg))
            return EXIT_USAGE;
    /* It is not quoted, because it may be the rest of a connection string. */
    if (optind < argc)
        return report_usage("capture", "capture takes only options; put quotes around a value "
                                       "that has spaces");
    if (run->log == NULL || *run->log == '\0' || run->slot == NULL)
        return report_usage("capture", "%s is required", run->slot ? "--log" : "--slot");
    if (!slot_name_is_valid(run->slot))
        return report_usage("capture",
                            "invalid slot name \"%s\": use up to 63 lower-case letters, digits "
                            "and underscores",
                            run->slot);
    return EXIT_SUCCESS;
}

int capture_open_log(capture *run)
{
    const char *const *writer_options = run->writer_options;
    changelog_error error;

    changelog_writer_close(run->writer);
    if (changelog_writer_open(run->log, &run->writer, &error) != CHANGELOG_OK)
        return report_failure(&error);
    for (size_t i = 0; i < WRITER_OPTIONS; i++) {
        if (writer_options[i] != NULL && changelog_writer_set(run->writer, long_options[i].name,
                                                              writer_options[i], &error) < 0) {
            report_failure(&error);
            return EXIT_USAGE;
        }
    }
    return EXIT_SUCCESS;
}

static int run_capture(int argc, char **argv)
{
    capture run = {.jobs = 1, .window = DEFAULT_WINDOW};
    int status = parse_options(&run, argc, argv);

    if (status == EXIT_SUCCESS)
        status = capture_open_log(&run);
    if (status == EXIT_SUCCESS)
        status = capture_run(&run);
    capture_free(&run);
    return status;
}

const command capture_command = {
    "capture",
    "copy a database's tables into a log, and follow their changes",
    capture_help,
    .run = run_capture,
};
