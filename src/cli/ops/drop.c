/* `changelog drop`: shows what a slot still holds, asks, and removes it. */
#include <stdio.h>
#include <unistd.h>

#include "common/program/escape.h"
#include "common/program/units.h"
#include "ops/changes.h"
#include "ops/target.h"
#include "output.h"
#include "report.h"
#include "server/query.h"
#include "sink/tally.h"

static const char drop_help[] =
    "changelog drop removes a slot, after showing what would be lost. The log stays.\n"
    "\n"
    "Usage:\n"
    "  changelog drop --log=DIR [OPTION]...\n"
    "  changelog drop --slot=NAME [OPTION]...\n"
    "\n"
    "Options:\n"
    "  -l, --log=DIR               the log, which knows its slot\n"
    "  -S, --slot=NAME             the slot, when the log is not at hand\n"
    "  -y, --yes                   do not ask; needed where there is no terminal\n"
    "\n" SERVER_HELP;

/* Decoding more would take long, and would use the disk that the drop may be meant to rescue. */
#define MOST_DECODED (INT64_C(256) << 20)

enum { MOST_TABLES_SHOWN = 20 };

static int parse_options(target *subject, bool *confirmed, int argc, char **argv)
{
    static const struct option options[] = {
        TARGET_LONG_OPTIONS, {"yes", no_argument, NULL, 'y'}, {0}};
    int option;

    while ((option = command_next_option(argc, argv, TARGET_LETTERS "y", options)) != OPTION_END) {
        if (option == 'y')
            *confirmed = true;
        else if (!target_option(subject, option, optarg))
            return EXIT_USAGE;
    }
    if (optind < argc)
        return report_usage(argv[0], "drop takes no operands; name a slot with --slot");
    if (subject->path == NULL && subject->slot == NULL)
        return report_usage(argv[0], "give --log or --slot");
    return EXIT_SUCCESS;
}

static bool check_droppable(const target *subject, const slot_state *slot, problem *failure)
{
    if (!slot->exists)
        return problem_set(failure, "slot \"%s\" does not exist", subject->slot);
    if (!slot->ours) {
        problem_set(failure, "slot \"%s\" is not a pg_changelog slot of database \"%s\"",
                    subject->slot, PQdb(subject->connection));
        return problem_hint(failure, "Connect to its database. For the slots of other programs, "
                                     "use pg_drop_replication_slot().");
    }
    if (slot->pid != 0)
        problem_set(failure, "slot \"%s\" is being read by server process %d", subject->slot,
                    slot->pid);
    /* It would reconnect, and find its slot gone. */
    else if (subject->log != NULL && changelog_log_get(subject->log, CHANGELOG_LOG_HAS_WRITER))
        problem_set(failure, "capture is running on the log \"%s\"", subject->path);
    else
        return true;
    return problem_hint(failure, "Stop capture, or whatever reads the slot, first.");
}

static void count_change(void *counts, changelog_change change)
{
    if (change.row == 0)
        tally_add(counts, change.batch);
}

static uint64_t total(const uint64_t changes[TALLY_OPS])
{
    uint64_t sum = 0;

    for (int op = 0; op < TALLY_OPS; op++)
        sum += changes[op];
    return sum;
}

static bool read_slot(const target *subject, change_visit *visit, problem *failure)
{
    bool read =
        server_begin(subject->connection, READ_COMMITTED, failure) &&
        changes_of_slot(subject->connection, subject->slot, &subject->options, visit, failure);
    problem ignored;

    server_run(subject->connection, &ignored, "ROLLBACK");
    return read;
}

static void show_unread_changes(cl_buffer *out, const target *subject, const slot_state *slot)
{
    tally counts = {0};
    change_visit visit = {count_change, &counts, subject->log ? target_log_end(subject) : 0,
                          .until = slot->wal_end};
    problem failure = {0};
    bool counted = slot->lag_bytes > MOST_DECODED
                       ? problem_set(&failure, "there is too much WAL to decode now")
                       : read_slot(subject, &visit, &failure);

    if (!counted) {
        text_add(out, "  the changes in that WAL, which were not counted: ");
        escape_controls(out, failure.error.message, strlen(failure.error.message));
        text_add_char(out, '\n');
    } else {
        text_format(out, "  %s that nothing has read yet\n",
                    count_text(total(counts.changes), "change").text);
        tally_sort(&counts);
        for (size_t i = 0; i < counts.table_count && i < MOST_TABLES_SHOWN; i++)
            text_format(out, "    %s: %s\n", counts.tables[i]->name,
                        count_text(total(counts.tables[i]->changes), "change").text);
        if (counts.table_count > MOST_TABLES_SHOWN)
            text_format(out, "    and %s\n",
                        count_text(counts.table_count - MOST_TABLES_SHOWN, "more table").text);
    }
    tally_free(&counts);
}

static void show_loss(const target *subject, const slot_state *slot)
{
    const changelog_subscriber_state *reader;
    cl_buffer *out = output_buffer();

    if (slot->lost) {
        text_format(out, "Slot %s is invalidated: its changes after %s are lost already.\n",
                    subject->slot, lsn_text(slot->confirmed).text);
        return;
    }
    text_format(out,
                "Slot %s is at %s, with %s of WAL unread. Dropping it frees up to %s, and "
                "loses:\n",
                subject->slot, lsn_text(slot->confirmed).text, size_text(slot->lag_bytes).text,
                size_text(slot->retained_bytes).text);
    show_unread_changes(out, subject, slot);
    text_add(out, "  all later changes; a new slot needs a new snapshot\n");
    if (subject->log == NULL)
        return;
    text_add(out, "The log stays readable, but can go on only after a gap.\n");
    for (size_t i = 0; (reader = changelog_log_subscriber(subject->log, i)) != NULL; i++)
        text_format(out, "  subscriber %s will get nothing new\n", reader->name);
}

static bool ask(const char *slot, problem *failure)
{
    char answer[128] = "";

    if (!isatty(STDIN_FILENO)) {
        problem_set(failure, "slot \"%s\" was not dropped: there is no terminal to ask on", slot);
        return problem_hint(failure, "Add --yes to drop it.");
    }
    fprintf(stderr, "Type the slot's name, %s, to drop it: ", slot);
    if (fgets(answer, sizeof(answer), stdin) == NULL)
        fputc('\n', stderr);
    answer[strcspn(answer, "\n")] = '\0';
    return strcmp(answer, slot) == 0 || problem_set(failure, "slot \"%s\" was not dropped", slot);
}

static bool drop_slot(target *subject, bool confirmed, problem *failure)
{
    slot_state slot;

    if (!target_read_log(subject, failure) || !target_connect(subject, failure) ||
        !target_read_slot(subject, &slot, failure) || !check_droppable(subject, &slot, failure))
        return false;
    /* The server has a slot of this name, so it has only letters, digits and underscores. */
    show_loss(subject, &slot);
    output_flush();
    if (!(confirmed || ask(subject->slot, failure)) ||
        !server_run(subject->connection, failure, "SELECT pg_drop_replication_slot('%s')",
                    subject->slot))
        return false;
    text_format(output_buffer(), "Dropped slot %s.\n", subject->slot);
    return true;
}

static int run_drop(int argc, char **argv)
{
    target subject = {0};
    problem failure = {0};
    bool confirmed = false;
    int status = parse_options(&subject, &confirmed, argc, argv);

    if (status == EXIT_SUCCESS && !drop_slot(&subject, confirmed, &failure))
        status = report_failure(&failure.error);
    target_free(&subject);
    return status;
}

const command drop_command = {
    .name = "drop",
    .summary = "remove a slot, after showing what would be lost",
    .help = drop_help,
    .run = run_drop,
};
