/*
 * `changelog verify`. The log is replayed into a replica. A temporary slot then gives a snapshot
 * and its position; what the log lacks up to there comes from a temporary copy of the log's slot,
 * so that it does not matter whether capture is running.
 */
#include "ops/verify.h"

#include <inttypes.h>

#include "common/program/units.h"
#include "output.h"
#include "report.h"
#include "server/query.h"

static const char verify_help[] =
    "changelog verify compares the rows that a log implies with the live tables, at one\n"
    "position, and names the keys that differ. It changes neither the log nor its slot.\n"
    "\n"
    "Usage:\n"
    "  changelog verify --log=DIR [OPTION]... [TABLE]...\n"
    "\n"
    "Options:\n"
    "  -l, --log=DIR               the log\n"
    "      --max-keys=N            name at most N rows of each table (default 20)\n"
    "      --memory=SIZE           use a file in $TMPDIR beyond this (default 32MB)\n"
    "\n" SERVER_HELP "\n"
    "The exit status is 0 only if every table was checked and matches.\n";

enum { OPTION_MAX_KEYS = OPTION_FIRST_LONG, OPTION_MEMORY };

static bool parse_options(verification *run, int argc, char **argv)
{
    static const struct option options[] = {TARGET_LONG_OPTIONS,
                                            {"max-keys", required_argument, NULL, OPTION_MAX_KEYS},
                                            {"memory", required_argument, NULL, OPTION_MEMORY},
                                            {0}};
    int option;

    while ((option = command_next_option(argc, argv, TARGET_LETTERS, options)) != OPTION_END) {
        bool taken = option == OPTION_MAX_KEYS ? count_option("max-keys", optarg, &run->most_keys)
                     : option == OPTION_MEMORY ? size_option("memory", optarg, &run->memory)
                                               : target_option(&run->subject, option, optarg);
        if (!taken)
            return false;
    }
    run->names = argv + optind;
    if (run->subject.path == NULL)
        report_usage(argv[0], "no log given; name it with --log");
    return run->subject.path != NULL;
}

static bool want_table(verification *run, const char *name, problem *failure)
{
    PGconn *connection = run->subject.connection;
    uint32_t id;

    if (!server_find_table(connection, name, &id, failure))
        return false;

    PGresult *ids = server_query(
        connection, failure,
        "SELECT coalesce(%s, named)::oid FROM (SELECT %" PRIu32 "::regclass AS named) AS t "
        "LEFT JOIN pg_partition_tree(named) ON isleaf GROUP BY 1",
        run->copy->partition_root ? "pg_partition_root(named)" : "relid", id);
    for (int i = 0; i < PQntuples(ids); i++)
        replica_want(run->copy, (uint32_t)result_number(ids, i, 0));
    PQclear(ids);
    return ids != NULL;
}

static void apply_change(void *copy, changelog_change change)
{
    replica_apply(copy, change);
}

static bool prepare(verification *run, problem *failure)
{
    target *subject = &run->subject;

    if (!target_read_log(subject, failure) || !target_connect(subject, failure) ||
        !snapshot_find_functions(subject->connection, &run->schema, failure) ||
        !(run->copy = replica_new(&subject->options, (uint64_t)run->memory, failure)))
        return false;
    for (char **name = run->names; *name != NULL; name++)
        if (!want_table(run, *name, failure))
            return false;
    run->replay = (change_visit){apply_change, run->copy, .until = UINT64_MAX};
    return true;
}

static bool copy_slot(verification *run, problem *failure)
{
    target *subject = &run->subject;
    cl_buffer name = {0};
    slot_state slot;

    if (!target_read_slot(subject, &slot, failure) || !target_read_log(subject, failure))
        return false;
    if (!slot.ours || slot.lost) {
        notice_warning("slot \"%s\" %s, so changes after the log's end will show as differences",
                       subject->slot, slot.lost ? "is invalidated" : "is gone");
        return true;
    }
    if (slot.confirmed > target_log_end(subject))
        notice_warning("slot \"%s\" has moved past the log's end, so the log may have a gap",
                       subject->slot);
    sql_add_literal(&name, subject->slot);
    text_format(&run->slot_copy, "changelog_verify_%d", PQbackendPID(subject->connection));
    /* A temporary slot belongs to one server process, so no pooler may swap that from here on. */
    bool copied = server_begin(subject->connection, READ_COMMITTED, failure) &&
                  server_run(subject->connection, failure,
                             "SELECT pg_copy_logical_replication_slot(%s, '%s', true)",
                             text_string(&name), text_string(&run->slot_copy));
    cl_buffer_free(&name);
    return copied || problem_prefix(failure, "could not make a temporary copy of the slot");
}

/* Replays all that is left up to the snapshot's position. */
static bool catch_up(verification *run, problem *failure)
{
    target *subject = &run->subject;
    change_visit *replay = &run->replay;
    const char *slot = text_string(&run->slot_copy);

    if (!target_read_log(subject, failure))
        return false;
    if (replay->after > replay->until) {
        problem_set(failure, "the log is ahead of this server, whose WAL ends at " LSN_FORMAT,
                    LSN_PARTS(replay->until));
        return problem_hint(failure, "Connect to the server that capture reads from.");
    }
    if (!changes_of_log(subject->path, replay, failure))
        return false;
    if (*slot == '\0')
        return true;
    /* What the log claims to hold must not be made up for from the slot. */
    if (target_log_end(subject) > replay->after)
        replay->after = target_log_end(subject);
    if (!replay->passed && replay->after < replay->until &&
        !changes_of_slot(subject->connection, slot, &subject->options, replay, failure))
        return problem_prefix(failure, "could not read the changes after the log's end");
    return server_run(subject->connection, failure, "SELECT pg_drop_replication_slot('%s')", slot);
}

/* Leaves the replica, and a transaction of the target's connection, at one position. */
static bool meet(verification *run, problem *failure)
{
    PGconn *holder = server_connect(&run->subject.address, SERVER_REPLICATION, failure);
    PGresult *exported = NULL;

    if (holder != NULL && snapshot_begin(holder, NULL, &run->replay.until, failure))
        exported = server_query(holder, failure, "SELECT pg_export_snapshot()");

    bool met = exported != NULL && catch_up(run, failure) &&
               snapshot_join(run->subject.connection, PQgetvalue(exported, 0, 0), failure) &&
               server_run(run->subject.connection, failure, "SAVEPOINT reading");
    PQclear(exported);
    PQfinish(holder);
    return met;
}

static int conclude(const verification *run)
{
    static const char *const omitting[] = {"publications", "origin", "rewrites"};
    const uint64_t *counts = run->verdicts;

    text_format(output_buffer(),
                "At " LSN_FORMAT ": %" PRIu64 " matching, %" PRIu64 " differing, %" PRIu64
                " not verified\n",
                LSN_PARTS(run->replay.until), counts[VERDICT_MATCH], counts[VERDICT_DIFFERENT],
                counts[VERDICT_UNVERIFIED]);
    if (counts[VERDICT_DIFFERENT] + counts[VERDICT_UNVERIFIED] == 0)
        return EXIT_SUCCESS;
    for (size_t i = 0; counts[VERDICT_DIFFERENT] > 0 && i < CL_LENGTH(omitting); i++)
        if (plugin_options_get(&run->subject.options, omitting[i]) != NULL)
            notice_info("the log's option \"%s\" may leave changes out on purpose", omitting[i]);
    notice_hint("\"changelog resnapshot TABLE\" puts a fresh copy of a table into the log.");
    return EXIT_FAILURE;
}

static int run_verify(int argc, char **argv)
{
    verification run = {.most_keys = 20, .memory = 32 << 20};
    problem failure = {0};
    int status = EXIT_USAGE;

    /* The bulk of the log is replayed before anything holds back the server's vacuum. */
    if (parse_options(&run, argc, argv))
        status = prepare(&run, &failure) &&
                         changes_of_log(run.subject.path, &run.replay, &failure) &&
                         scratch_check(run.copy->space, &failure) && copy_slot(&run, &failure) &&
                         meet(&run, &failure) && verify_tables(&run, &failure)
                     ? conclude(&run)
                     : report_failure(&failure.error);
    replica_free(run.copy);
    cl_buffer_free(&run.schema);
    cl_buffer_free(&run.slot_copy);
    target_free(&run.subject);
    return status;
}

const command verify_command = {
    .name = "verify",
    .summary = "compare the rows that a log implies with the live tables",
    .help = verify_help,
    .run = run_verify,
};
