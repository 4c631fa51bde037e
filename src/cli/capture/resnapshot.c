/* changelog resnapshot: asks capture to reload tables, and stands in for it if it is not running.
 */
#include <sys/stat.h>
#include <unistd.h>

#include "capture/request.h"
#include "capture/resolve.h"
#include "capture/source.h"
#include "command.h"
#include "common/program/wait.h"
#include "report.h"
#include "server/query.h"

enum { POLL_MS = 100, POLLS_BEFORE_NOTE = 20 };

static const char resnapshot_help[] =
    "changelog resnapshot copies tables into a log again, or adds them to it.\n"
    "\n"
    "Usage:\n"
    "  changelog resnapshot -d CONNINFO --log DIR [OPTION]... TABLE...\n"
    "\n"
    "A running capture does the work. Otherwise this command does it, and brings the\n"
    "log up to date. A TABLE is named as in SQL.\n"
    "\n"
    "Options:\n"
    "  -l, --log=DIR               the log's folder\n"
    "  -S, --slot=NAME             fail unless this is the log's slot\n"
    "      --no-wait               only leave the request for capture\n"
    "  -j, --jobs=N                without a running capture: connections to copy over\n"
    "\n" SERVER_HELP;

enum { OPTION_NO_WAIT = OPTION_FIRST_LONG };

static const struct option long_options[] = {
    {"log", required_argument, NULL, 'l'},
    {"slot", required_argument, NULL, 'S'},
    {"jobs", required_argument, NULL, 'j'},
    {"no-wait", no_argument, NULL, OPTION_NO_WAIT},
    SERVER_LONG_OPTIONS,
    {0},
};

static int parse_options(capture *run, bool *no_wait, int argc, char **argv)
{
    int option;

    while ((option = command_next_option(argc, argv, ":l:S:j:" SERVER_LETTERS, long_options)) !=
           OPTION_END) {
        if (option == 'l')
            run->log = optarg;
        else if (option == 'S')
            run->slot = optarg;
        else if (option == OPTION_NO_WAIT)
            *no_wait = true;
        else if (option == 'j' ? !capture_parse_jobs(run, "resnapshot", optarg)
                               : !server_address_option(&run->address, option, optarg))
            return EXIT_USAGE;
    }
    if (run->log == NULL)
        return report_usage("resnapshot", "--log is required");
    return optind < argc ? EXIT_SUCCESS : report_usage("resnapshot", "no table given");
}

static bool check_log(capture *run, const changelog_log *log)
{
    const char *slot = changelog_log_note(log, NOTE_SLOT);
    struct stat folder;

    if (slot == NULL || changelog_log_note(log, NOTE_SLOT_START) == NULL) {
        problem_set(&run->failure, "the log \"%s\" has no slot yet", run->log);
        return problem_hint(&run->failure, "Run \"changelog capture\" first.");
    }
    if (run->slot != NULL && strcmp(run->slot, slot) != 0)
        return problem_set(&run->failure, "the log is fed by slot \"%s\", not \"%s\"", slot,
                           run->slot);
    run->slot = slot;
    if (stat(run->log, &folder) != 0 || folder.st_uid == geteuid())
        return true;
    problem_set(&run->failure, "the log \"%s\" belongs to another user", run->log);
    return problem_hint(&run->failure, "Run resnapshot as the user that runs capture, which could "
                                       "not read the files of any other.");
}

/* A snapshot waits for running transactions, and the stream with it. So let the long ones end. */
static bool outlast_transactions(PGconn *connection, const source *server, problem *failure)
{
    PGresult *first = server_query(connection, failure, "SELECT %s",
                                   server->standby ? "pg_snapshot_xmax(pg_current_snapshot())"
                                                   : "pg_current_xact_id()");
    bool answered = first != NULL;

    for (int polls = 1; answered; polls++) {
        PGresult *ended = server_query(connection, failure,
                                       "SELECT pg_snapshot_xmin(pg_current_snapshot()) >= '%s'",
                                       PQgetvalue(first, 0, 0));
        bool over = ended != NULL && result_flag(ended, 0, 0);

        answered = ended != NULL;
        PQclear(ended);
        if (over)
            break;
        if (polls == POLLS_BEFORE_NOTE)
            notice_info("waiting for running transactions to end");
        wait_for(NULL, 0, POLL_MS);
    }
    PQclear(first);
    return answered;
}

static bool send_request(capture *run, const changelog_log *log, char *const *tables, bool no_wait,
                         char name[FOLDER_NAME_SIZE])
{
    problem *failure = &run->failure;
    PGconn *connection = server_connect(&run->address, SERVER_REPLICATION, failure);
    request wish = {0};
    source server;
    bool sent = connection != NULL && source_identify(connection, &server, failure) &&
                source_check_identity(&server, run->log, changelog_log_note(log, NOTE_SYSTEM),
                                      changelog_log_note(log, NOTE_DATABASE), failure) &&
                resolve_tables(connection, log, tables, &wish, failure) &&
                (no_wait || outlast_transactions(connection, &server, failure)) &&
                folder_create(run->log, failure) && request_send(run->log, &wish, name, failure);

    request_free(&wish);
    PQfinish(connection);
    return sent;
}

/* Only the writer's lock tells whether capture runs, and it may end while this waits. */
static int see_through(capture *run, const char *name)
{
    for (int polls = 1; request_is_waiting(run->log, name); polls++) {
        changelog_status status =
            changelog_writer_open(run->log, &run->writer, &run->failure.error);

        if (status == CHANGELOG_OK) {
            if (capture_run(run) != EXIT_SUCCESS)
                return EXIT_FAILURE;
            break;
        }
        if (status != CHANGELOG_ERROR_USAGE)
            return report_failure(&run->failure.error);
        if (polls == POLLS_BEFORE_NOTE)
            notice_info("waiting for capture, which goes on with this even if you interrupt");
        wait_for(NULL, 0, POLL_MS);
    }
    if (!request_succeeded(run->log, name, &run->failure))
        return report_failure(&run->failure.error);
    notice_info("the reload is in the log");
    return EXIT_SUCCESS;
}

static int reload(capture *run, char *const *tables, bool no_wait)
{
    changelog_log *log = NULL;
    char name[FOLDER_NAME_SIZE];
    int status = EXIT_SUCCESS;

    if (changelog_log_open(run->log, &log, &run->failure.error) != CHANGELOG_OK ||
        !check_log(run, log) || !send_request(run, log, tables, no_wait, name))
        status = report_failure(&run->failure.error);
    else if (!no_wait)
        status = see_through(run, name);
    changelog_log_close(log);
    return status;
}

static int run_resnapshot(int argc, char **argv)
{
    capture run = {.jobs = 1, .window = DEFAULT_WINDOW, .once = true, .as_before = true};
    bool no_wait = false;
    int status = parse_options(&run, &no_wait, argc, argv);

    if (status == EXIT_SUCCESS)
        status = reload(&run, argv + optind, no_wait);
    capture_free(&run);
    return status;
}

const command resnapshot_command = {
    "resnapshot",
    "copy tables into a log again, or add them to it",
    resnapshot_help,
    .run = run_resnapshot,
};
