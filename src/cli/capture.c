/* The command lines of `changelog capture` and `changelog resnapshot`. */
#include "capture/capture.h"

#include <stdio.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/connection_options.h"
#include "cli/progress_line.h"
#include "common/program/notice.h"
#include "common/settings.h"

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
    "      --plugin=NAME           pg_changelog, or pgoutput with -o publications=NAME\n"
    "                              (default: the log's own, or else pg_changelog)\n"
    "      --once                  stop after catching up with the present\n"
    "      --no-snapshot           do not copy the existing rows\n"
    "  -j, --jobs=N                copy over this many connections (default 1)\n"
    "      --whole-rows=LIST       keep these tables' rows, and give their changes as under\n"
    "                              REPLICA IDENTITY FULL\n"
    "      --repair=auto|off       repair the log when a table changes without row changes,\n"
    "                              or only report that (default auto)\n"
    "      --catch-up-window=SIZE  read a backlog through SQL, this much WAL at a time\n"
    "                              (default 256MB); 0 always streams\n"
    "\n"
    "Retention options (all off by default):\n"
    "      --retain-age=DURATION   remove older segments that all subscribers have read\n"
    "      --retain-size=SIZE      remove such segments while the log is larger\n"
    "      --max-size=SIZE         remove segments beyond this size, read or not\n"
    "      --segment-size=SIZE     begin a new file after this much (default 16MB)\n"
    "      --no-pack               store each transaction as a frame of its own, for\n"
    "                              readers that do not know blocks\n"
    "\n"
    "Recovery options:\n"
    "      --accept-gap            if the slot is lost or has moved, reload every table\n"
    "      --new-source            go on with an upgraded, restored or moved database\n"
    "      --change-options        accept other -o options, and reload every table\n"
    "\n" SERVER_HELP;

static const char resnapshot_help[] =
    "changelog resnapshot copies tables into a log again, or adds them to it.\n"
    "\n"
    "Usage:\n"
    "  changelog resnapshot -d CONNINFO --log DIR [OPTION]... TABLE...\n"
    "  changelog resnapshot -d CONNINFO --log DIR [OPTION]... --all\n"
    "\n"
    "A running capture does the work. Otherwise this command does it, and brings the\n"
    "log up to date. A TABLE is named as in SQL.\n"
    "\n"
    "Options:\n"
    "  -l, --log=DIR               the log's folder\n"
    "  -S, --slot=NAME             fail unless this is the log's slot\n"
    "  -a, --all                   copy every table of the log\n"
    "      --no-wait               only leave the request for capture\n"
    "  -j, --jobs=N                without a running capture: connections to copy over\n"
    "\n" SERVER_HELP;

static changelog_status option_jobs(const option_spec *option, char *value, changelog_error *error)
{
    return option_number(value, 1, MOST_JOBS, option->target, error);
}

static changelog_status option_repair(const option_spec *option, char *value,
                                      changelog_error *error)
{
    static const char *const modes[] = {"auto", "off", NULL};
    int index;

    CL_TRY(option_word(value, modes, &index, error));
    *(bool *)option->target = index == 1;
    return CHANGELOG_OK;
}

static changelog_status option_whole_rows(const option_spec *option, char *value,
                                          changelog_error *error)
{
    CL_AUTO(cl_arena) memory = {0};
    const cl_entry *list = NULL;
    changelog_error cause = {.message = "nothing is named"};

    if (*(const char **)option->target != NULL)
        return cl_fail_argument(error,
                                "--whole-rows is given twice: separate the tables with commas");
    if (cl_list_parse(value, CL_LIST_TABLES, &memory, &list, &cause) != CHANGELOG_OK ||
        list == NULL)
        return cl_fail(error, CHANGELOG_ERROR_USAGE, cl_list_hint(CL_LIST_TABLES), "%s",
                       cause.message);
    return option_text(option, value, error);
}

static changelog_status option_of_plugin(const option_spec *option, char *value,
                                         changelog_error *error)
{
    CL_AUTO(plugin_options) one = {0};

    plugin_options_add(&one, value);

    const char *name = one.items[0].name;
    if (*name == '\0')
        return cl_fail_argument(error, "-o \"%s\" has no name", value);
    if (plugin_options_get(option->target, name) != NULL)
        return cl_fail_argument(
            error, "-o \"%s\" repeats an option: separate the entries of a list with commas",
            value);
    if (strcmp(name, "skip-to") == 0)
        return cl_fail_argument(error, "-o skip-to would leave transactions out of the log");
    if (strcmp(name, "streaming") != 0)
        plugin_options_add(option->target, value);
    else if (!cl_is_word(one.items[0].value, "off"))
        notice_warning("ignoring the option streaming, since a log holds only committed "
                       "transactions");
    return CHANGELOG_OK;
}

static capture default_capture(void)
{
    return (capture){.address = default_address(),
                     .jobs = 1,
                     .window = DEFAULT_WINDOW,
                     .show_progress = progress_line_if_terminal()};
}

static changelog_status read_arguments(capture *run, int argc, char **argv, changelog_error *error)
{
    const option_spec table[] = {
        OPTION("slot", 'S', option_text, &run->slot),
        OPTION("log", 'l', option_text, &run->path),
        OPTION("option", 'o', option_of_plugin, &run->options),
        OPTION("plugin", 0, option_plugin, &run->source),
        OPTION("whole-rows", 0, option_whole_rows, &run->whole_rows),
        OPTION("jobs", 'j', option_jobs, &run->jobs),
        OPTION_FLAG("once", 0, &run->once),
        OPTION_FLAG("no-snapshot", 0, &run->no_snapshot),
        OPTION("catch-up-window", 0, option_size, &run->window),
        OPTION("retain-age", 0, option_text, &run->writer_options[RETAIN_AGE]),
        OPTION("retain-size", 0, option_text, &run->writer_options[RETAIN_SIZE]),
        OPTION("max-size", 0, option_text, &run->writer_options[MAX_SIZE]),
        OPTION("segment-size", 0, option_text, &run->writer_options[SEGMENT_SIZE]),
        OPTION_FLAG("no-pack", 0, &run->no_pack),
        OPTION_FLAG("accept-gap", 0, &run->accept_gap),
        OPTION_FLAG("new-source", 0, &run->new_source),
        OPTION("repair", 0, option_repair, &run->repair_off),
        OPTION_FLAG("change-options", 0, &run->change_options),
        SERVER_OPTIONS(&run->address),
        {0},
    };
    char **operands;

    CL_TRY(options_read(argc, argv, table, &operands, error));
    /* The operand is not quoted, because it may be the rest of a connection string. */
    if (operands[0] != NULL)
        return cl_fail_argument(error, "capture takes only options; put quotes around a value "
                                       "that has spaces");
    if (run->path == NULL || *run->path == '\0' || run->slot == NULL)
        return cl_fail_argument(error, "%s is required", run->slot ? "--log" : "--slot");
    if (!slot_name_is_valid(run->slot))
        return cl_fail_argument(
            error,
            "invalid slot name \"%s\": use up to 63 lower-case letters, digits and underscores",
            run->slot);
    return CHANGELOG_OK;
}

static changelog_status execute_capture(int argc, char **argv, changelog_error *error)
{
    CL_AUTO(capture) run = default_capture();

    CL_TRY(read_arguments(&run, argc, argv, error));
    CL_TRY(capture_open_log(&run, error));

    changelog_status status = capture_run(&run, error);
    if (status == CHANGELOG_OK || status == CL_ERROR_STOPPED || !run.created_slot)
        return status;
    notice_failure(error);
    notice_info("slot \"%s\" keeps the server's WAL until capture goes on, or until "
                "\"changelog drop\" removes it",
                run.slot);
    return fail_silently(error);
}

static changelog_status execute_resnapshot(int argc, char **argv, changelog_error *error)
{
    CL_AUTO(capture) run = default_capture();
    bool no_wait = false, all = false;
    const option_spec table[] = {
        OPTION("log", 'l', option_text, &run.path),
        OPTION("slot", 'S', option_text, &run.slot),
        OPTION("jobs", 'j', option_jobs, &run.jobs),
        OPTION_FLAG("all", 'a', &all),
        OPTION_FLAG("no-wait", 0, &no_wait),
        SERVER_OPTIONS(&run.address),
        {0},
    };
    char **tables;

    CL_TRY(options_read(argc, argv, table, &tables, error));
    if (run.path == NULL)
        return cl_fail_argument(error, "--log is required");
    if (tables[0] == NULL && !all)
        return cl_fail_argument(error, "no table given");
    if (tables[0] != NULL && all)
        return cl_fail_argument(error, "give either tables or --all");
    return capture_resnapshot(&run, tables, !no_wait, error);
}

const command capture_command = {
    .name = "capture",
    .summary = "copy a database's tables into a log, and follow their changes",
    .help = capture_help,
    .execute = execute_capture,
};

const command resnapshot_command = {
    .name = "resnapshot",
    .summary = "copy tables into a log again, or add them to it",
    .help = resnapshot_help,
    .execute = execute_resnapshot,
};
