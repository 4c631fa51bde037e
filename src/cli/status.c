/* The command line of `changelog status`. */
#include "cli/status.h"

#include "cli/command.h"
#include "cli/connection_options.h"
#include "common/program/notice.h"
#include "sink/health.h"

static const char status_help[] =
    "changelog status shows how far a slot, its log and the log's subscribers are behind.\n"
    "\n"
    "Usage:\n"
    "  changelog status --log=DIR [OPTION]...\n"
    "  changelog status --slot=NAME [OPTION]...\n"
    "\n"
    "Options:\n"
    "  -l, --log=DIR               the log, which knows its slot\n"
    "  -S, --slot=NAME             the slot, when the log is not at hand\n"
    "      --plugin=NAME           that slot's plugin, if it is pgoutput\n"
    "      --no-server             look at the log only\n"
    "  -f, --format=FORMAT         text (the default), json or prometheus\n"
    "\n"
    "The exit status is 1 if something is broken, or past one of these thresholds:\n"
    "      --require-active        nothing reads the slot\n"
    "      --max-lag=TIME          the slot's lag, such as 5min\n"
    "      --max-lag-bytes=SIZE    the WAL that the slot has yet to confirm, such as 1GB\n"
    "      --max-retained=SIZE     the WAL that the slot keeps on the server\n"
    "      --min-room=SIZE         the WAL left before max_slot_wal_keep_size is reached\n"
    "      --max-log-size=SIZE     the size of the log\n"
    "      --max-subscriber-lag=TIME, --max-subscriber-lag-bytes=SIZE\n"
    "                              any subscriber's lag\n"
    "\n" SERVER_HELP;

static changelog_status option_format(const option_spec *option, char *value,
                                      changelog_error *error)
{
    static const char *const names[] = {"text", "json", "prometheus", NULL};
    static status_printer *const printers[] = {status_print_text, status_print_json,
                                               status_print_prometheus};
    int index;

    CL_TRY(option_word(value, names, &index, error));
    *(status_printer **)option->target = printers[index];
    return CHANGELOG_OK;
}

static changelog_status option_most_time(const option_spec *option, char *value,
                                         changelog_error *error)
{
    threshold *limit = option->target;

    limit->option = option->name;
    return option_duration(&(option_spec){.target = &limit->amount}, value, error);
}

static changelog_status option_most_bytes(const option_spec *option, char *value,
                                          changelog_error *error)
{
    threshold *limit = option->target;

    limit->option = option->name;
    return option_size(&(option_spec){.target = &limit->amount}, value, error);
}

static changelog_status read_arguments(status_report *status, status_printer **print, int argc,
                                       char **argv, changelog_error *error)
{
    subject *about = &status->about;
    threshold *limits = status->limits;
    const option_spec table[] = {
        OPTION("max-lag", 0, option_most_time, &limits[MAX_LAG]),
        OPTION("max-lag-bytes", 0, option_most_bytes, &limits[MAX_LAG_BYTES]),
        OPTION("max-retained", 0, option_most_bytes, &limits[MAX_RETAINED]),
        OPTION("min-room", 0, option_most_bytes, &limits[MIN_ROOM]),
        OPTION("max-log-size", 0, option_most_bytes, &limits[MAX_LOG_SIZE]),
        OPTION("max-subscriber-lag", 0, option_most_time, &limits[MAX_SUBSCRIBER_LAG]),
        OPTION("max-subscriber-lag-bytes", 0, option_most_bytes, &limits[MAX_SUBSCRIBER_LAG_BYTES]),
        OPTION("format", 'f', option_format, print),
        OPTION_FLAG("no-server", 0, &status->log_only),
        OPTION_FLAG("require-active", 0, &status->require_active),
        SUBJECT_OPTIONS(about),
        {0},
    };
    char **operands;

    CL_TRY(options_read(argc, argv, table, &operands, error));
    if (operands[0] != NULL)
        return cl_fail_argument(error, "status takes no operands; name a log with --log");
    if (about->path == NULL && (about->slot == NULL || status->log_only))
        return cl_fail_argument(error, "give --log%s", status->log_only ? "" : " or --slot");
    /* A threshold that nothing is measured against would always pass. */
    for (int i = 0; i < LIMITS; i++)
        if (limits[i].option && (i < MAX_LOG_SIZE ? status->log_only : about->path == NULL))
            return cl_fail_argument(error, "--%s needs %s", limits[i].option,
                                    i < MAX_LOG_SIZE ? "the server" : "--log");
    return CHANGELOG_OK;
}

static void judge_sink(status_report *status, const char *subscriber)
{
    CL_AUTO(health) found = {0};
    changelog_error error;

    if (health_read(status->about.path, subscriber, &found, &error) != CHANGELOG_OK)
        *status_add_problem(status) = error;
    for (size_t i = 0; i < found.count; i++) {
        changelog_error *problem = status_add_problem(status);

        *problem = found.problems[i].cause;
        cl_prefix(problem, "subscriber \"%s\" %s", subscriber,
                  found.problems[i].table_id == WHOLE_SINK ? "has failed, and is trying again"
                                                           : "has set a table aside");
    }
}

static changelog_status execute_status(int argc, char **argv, changelog_error *error)
{
    CL_AUTO(status_report) status = {.about.address = default_address()};
    status_printer *print = status_print_text;
    const changelog_subscriber_state *reader;

    CL_TRY(read_arguments(&status, &print, argc, argv, error));
    status_examine(&status);
    for (size_t i = 0; (reader = subject_subscriber(&status.about, i)) != NULL; i++)
        judge_sink(&status, reader->name);
    print(&status);
    for (size_t i = 0; i < status.problem_count; i++)
        notice_failure(&status.problems[i]);
    return status.problem_count > 0 ? fail_silently(error) : CHANGELOG_OK;
}

const command status_command = {
    .name = "status",
    .summary = "show the lag of a slot, its log and its subscribers",
    .help = status_help,
    .execute = execute_status,
};
