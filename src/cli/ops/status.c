/* `changelog status`: gathers the state of a slot, its log and its subscribers, and judges it. */
#include "ops/status.h"

#include "capture/retry.h"
#include "common/program/units.h"
#include "common/program/wait.h"
#include "report.h"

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

/* Those of the slot come first. */
enum {
    MAX_LAG,
    MAX_LAG_BYTES,
    MAX_RETAINED,
    MIN_ROOM,
    MAX_LOG_SIZE,
    MAX_SUBSCRIBER_LAG,
    MAX_SUBSCRIBER_LAG_BYTES,
    LIMITS
};

enum { OPTION_NO_SERVER = OPTION_FIRST_LONG, OPTION_REQUIRE_ACTIVE, OPTION_LIMIT };

static const struct option options[] = {
    {"max-lag", required_argument, NULL, OPTION_LIMIT + MAX_LAG},
    {"max-lag-bytes", required_argument, NULL, OPTION_LIMIT + MAX_LAG_BYTES},
    {"max-retained", required_argument, NULL, OPTION_LIMIT + MAX_RETAINED},
    {"min-room", required_argument, NULL, OPTION_LIMIT + MIN_ROOM},
    {"max-log-size", required_argument, NULL, OPTION_LIMIT + MAX_LOG_SIZE},
    {"max-subscriber-lag", required_argument, NULL, OPTION_LIMIT + MAX_SUBSCRIBER_LAG},
    {"max-subscriber-lag-bytes", required_argument, NULL, OPTION_LIMIT + MAX_SUBSCRIBER_LAG_BYTES},
    {"format", required_argument, NULL, 'f'},
    {"no-server", no_argument, NULL, OPTION_NO_SERVER},
    {"require-active", no_argument, NULL, OPTION_REQUIRE_ACTIVE},
    TARGET_LONG_OPTIONS,
    {0}};

typedef struct status_run {
    status_report status;
    void (*print)(const status_report *status);
    bool require_active;
    bool limited[LIMITS];
    int64_t limits[LIMITS];
} status_run;

static bool is_duration(int limit)
{
    return limit == MAX_LAG || limit == MAX_SUBSCRIBER_LAG;
}

static bool take_format(status_run *run, const char *name)
{
    run->print = strcmp(name, "text") == 0         ? status_print_text
                 : strcmp(name, "json") == 0       ? status_print_json
                 : strcmp(name, "prometheus") == 0 ? status_print_prometheus
                                                   : NULL;
    if (run->print == NULL)
        report_usage("status", "unknown format \"%s\"; use text, json or prometheus", name);
    return run->print != NULL;
}

static bool take_option(status_run *run, int option)
{
    int limit = option - OPTION_LIMIT;

    if (limit >= 0) {
        run->limited[limit] = true;
        return (is_duration(limit) ? duration_option : size_option)(options[limit].name, optarg,
                                                                    &run->limits[limit]);
    }
    if (option == OPTION_NO_SERVER)
        return run->status.log_only = true;
    if (option == OPTION_REQUIRE_ACTIVE)
        return run->require_active = true;
    return option == 'f' ? take_format(run, optarg)
                         : target_option(&run->status.subject, option, optarg);
}

static int parse_options(status_run *run, int argc, char **argv)
{
    const target *subject = &run->status.subject;
    int option;

    while ((option = command_next_option(argc, argv, TARGET_LETTERS "f:", options)) != OPTION_END)
        if (!take_option(run, option))
            return EXIT_USAGE;
    if (optind < argc)
        return report_usage(argv[0], "status takes no operands; name a log with --log");
    if (subject->path == NULL && (subject->slot == NULL || run->status.log_only))
        return report_usage(argv[0], "give --log%s", run->status.log_only ? "" : " or --slot");
    /* A threshold that nothing is measured against would always pass. */
    for (int i = 0; i < LIMITS; i++)
        if (run->limited[i] && (i < MAX_LOG_SIZE ? run->status.log_only : subject->path == NULL))
            return report_usage(argv[0], "--%s needs %s", options[i].name,
                                i < MAX_LOG_SIZE ? "the server" : "--log");
    return EXIT_SUCCESS;
}

static problem *add_problem(status_report *status)
{
    status->problems =
        allocated(reallocarray(status->problems, status->problem_count + 1, sizeof(problem)));
    return &status->problems[status->problem_count++];
}

/* Nothing that is still to be captured committed before the log's last transaction. */
static int64_t bound_lag(const status_report *status)
{
    const changelog_log *log = status->subject.log;
    int64_t last = log ? changelog_log_get(log, CHANGELOG_LOG_LAST_TIME) : CHANGELOG_NO_TIME;

    if (status->slot.lag_bytes == 0)
        return 0;
    if (last == CHANGELOG_NO_TIME)
        return UNKNOWN_AMOUNT;
    return status->slot.now > last ? status->slot.now - last : 0;
}

/*
 * While the captured tables are quiet, that bound grows although nothing is waiting. A reader that
 * has nothing to do soon confirms the WAL's present end, and one that is behind does not.
 */
static bool measure(status_report *status, problem *failure)
{
    enum { PATIENCE_MS = 3000, PAUSE_MS = 50 };
    slot_state *slot = &status->slot;
    int64_t deadline = clock_ms() + PATIENCE_MS;

    for (uint64_t end = 0;; wait_for(NULL, 0, PAUSE_MS)) {
        /* In this order, a slot that is ahead of the log has really left it behind. */
        if (!target_read_slot(&status->subject, slot, failure) ||
            !target_read_log(&status->subject, failure))
            return false;
        end = end ? end : slot->wal_end;
        status->lag_micros = slot->confirmed >= end ? 0 : bound_lag(status);
        if (slot->pid == 0 || clock_ms() > deadline ||
            (status->lag_micros >= 0 && status->lag_micros < PATIENCE_MS * 1000))
            return true;
    }
}

static void check_limit(status_run *run, int limit, int64_t amount, const char *what,
                        const char *name)
{
    short_text (*text)(int64_t) = is_duration(limit) ? duration_text : size_text;

    if (!run->limited[limit] || (amount == UNKNOWN_AMOUNT && limit == MIN_ROOM))
        return;
    if (amount == UNKNOWN_AMOUNT)
        problem_set(add_problem(&run->status), "%s \"%s\" is unknown, so --%s may be exceeded",
                    what, name, options[limit].name);
    else if (limit == MIN_ROOM ? amount < run->limits[limit] : amount > run->limits[limit])
        problem_set(add_problem(&run->status), "%s \"%s\" is %s, and --%s is %s", what, name,
                    text(amount).text, options[limit].name, text(run->limits[limit]).text);
}

/* `hint` may be NULL. */
static void complain(status_report *status, const char *thing, const char *name, const char *state,
                     const char *hint)
{
    problem *found = add_problem(status);

    problem_set(found, "%s \"%s\" %s", thing, name, state);
    problem_hint(found, "%s", hint ? hint : "");
}

static void judge_slot(status_run *run)
{
    static const char start_over[] =
        "Changes are lost. \"changelog capture --accept-gap\" reloads the tables and goes on.";
    status_report *status = &run->status;
    const slot_state *slot = &status->slot;
    const char *name = status->subject.slot;

    if (!slot->ours) {
        complain(status, "slot", name,
                 slot->exists ? "is not a pg_changelog slot of this database" : "does not exist",
                 "\"changelog doctor\" lists the slots that nothing reads.");
        return;
    }
    if (slot->lost) {
        complain(status, "slot", name, "is invalidated", start_over);
        return;
    }
    if (status->gap)
        complain(status, "slot", name, "has moved past the end of the log", start_over);
    if (slot->unreserved)
        complain(status, "slot", name, "will be invalidated at the next checkpoint",
                 "Raise max_slot_wal_keep_size now, and start capture.");
    if (run->require_active && slot->pid == 0)
        complain(status, "slot", name, "is not being read", "Start changelog capture.");
    check_limit(run, MAX_LAG, status->lag_micros, "the lag of slot", name);
    check_limit(run, MAX_LAG_BYTES, slot->lag_bytes, "the lag of slot", name);
    check_limit(run, MAX_RETAINED, slot->retained_bytes, "the WAL retained by slot", name);
    check_limit(run, MIN_ROOM, slot->room_bytes, "the room left for slot", name);
}

static void judge_log(status_run *run)
{
    status_report *status = &run->status;
    const changelog_log *log = status->subject.log;
    const changelog_subscriber_state *reader;
    problem cause;

    status->retrying = changelog_log_get(log, CHANGELOG_LOG_HAS_WRITER) &&
                       retry_cause_read(status->subject.path, &cause);
    if (status->retrying) {
        problem_prefix(&cause, "capture has failed, and is trying again");
        *add_problem(status) = cause;
    }
    if (run->require_active && status->log_only &&
        !changelog_log_get(log, CHANGELOG_LOG_HAS_WRITER))
        complain(status, "log", status->subject.path, "has no writer", "Start changelog capture.");
    check_limit(run, MAX_LOG_SIZE, changelog_log_get(log, CHANGELOG_LOG_BYTES), "the size of log",
                status->subject.path);
    for (size_t i = 0; (reader = changelog_log_subscriber(log, i)) != NULL; i++) {
        if (reader->damaged || reader->fell_off)
            complain(status, "subscriber", reader->name,
                     reader->damaged ? "is damaged" : "has missed changes that retention removed",
                     "Move or remove it with changelog subscribers.");
        check_limit(run, MAX_SUBSCRIBER_LAG, reader->lag_micros, "the lag of subscriber",
                    reader->name);
        check_limit(run, MAX_SUBSCRIBER_LAG_BYTES, (int64_t)reader->lag_bytes,
                    "the lag of subscriber", reader->name);
    }
}

/* What can be learnt is printed even when the log or the server fails: monitors need it most then.
 */
static void examine(status_run *run)
{
    status_report *status = &run->status;
    target *subject = &status->subject;
    problem failure = {0};

    if (!target_read_log(subject, &failure)) {
        *add_problem(status) = failure;
    } else if (!status->log_only) {
        status->reached = target_connect(subject, &failure) && measure(status, &failure);
        status->gap = status->reached && status->slot.ours && subject->log != NULL &&
                      target_log_end(subject) != 0 &&
                      status->slot.confirmed > target_log_end(subject);
        if (status->reached)
            judge_slot(run);
        else
            *add_problem(status) = failure;
    }
    if (subject->log != NULL)
        judge_log(run);
}

static int run_status(int argc, char **argv)
{
    status_run run = {.print = status_print_text};
    int result = parse_options(&run, argc, argv);

    if (result == EXIT_SUCCESS) {
        examine(&run);
        run.print(&run.status);
    }
    for (size_t i = 0; i < run.status.problem_count; i++)
        result = report_failure(&run.status.problems[i].error);
    free(run.status.problems);
    target_free(&run.status.subject);
    return result;
}

const command status_command = {
    .name = "status",
    .summary = "show the lag of a slot, its log and its subscribers",
    .help = status_help,
    .run = run_status,
};
