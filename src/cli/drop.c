/* `changelog drop`: shows what a slot still holds, asks, and removes it. */
#include <stdio.h>
#include <unistd.h>

#include "capture/admin/changes.h"
#include "capture/admin/subject.h"
#include "cli/command.h"
#include "cli/connection_options.h"
#include "cli/output.h"
#include "common/program/escape.h"
#include "common/program/units.h"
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
    "      --plugin=NAME           that slot's plugin, if it is pgoutput\n"
    "  -y, --yes                   do not ask; needed where there is no terminal\n"
    "\n" SERVER_HELP;

/* Decoding more would take long, and would use the disk that the drop may be meant to rescue. */
#define MOST_DECODED (INT64_C(256) << 20)

enum { MOST_TABLES_SHOWN = 20 };

static changelog_status check_droppable(const subject *about, const slot_state *slot,
                                        changelog_error *error)
{
    static const char stop_first[] = "Stop capture, or whatever reads the slot, first.";

    if (!slot->exists)
        return cl_refuse(error, "slot \"%s\" does not exist", about->slot);
    if (!slot->ours)
        return cl_fail(error, CL_ERROR_REFUSED,
                       "Connect to its database. For the slots of other programs, use "
                       "pg_drop_replication_slot().",
                       "slot \"%s\" is not a %s slot of database \"%s\"", about->slot,
                       about->source->plugin, PQdb(about->from.db->connection));
    if (slot->pid != 0)
        return cl_fail(error, CL_ERROR_REFUSED, stop_first,
                       "slot \"%s\" is being read by server process %d", about->slot, slot->pid);
    /* It would reconnect, and find its slot gone. */
    if (about->log != NULL && changelog_log_get(about->log, CHANGELOG_LOG_HAS_WRITER))
        return cl_fail(error, CL_ERROR_REFUSED, stop_first, "capture is running on the log \"%s\"",
                       about->path);
    return CHANGELOG_OK;
}

static changelog_status count_change(void *counts, changelog_change change, changelog_error *error)
{
    (void)error;
    if (change.row == 0)
        tally_add(counts, change.batch);
    return CHANGELOG_OK;
}

static uint64_t total(const uint64_t changes[TALLY_OPS])
{
    uint64_t sum = 0;

    for (int op = 0; op < TALLY_OPS; op++)
        sum += changes[op];
    return sum;
}

static changelog_status count_unread(subject *about, const slot_state *slot, tally *counts,
                                     changelog_error *error)
{
    change_visit visit = {count_change, counts, subject_log_end(about), .until = slot->wal_end};
    changelog_error ignored;

    if (slot->lag_bytes > MOST_DECODED)
        return cl_refuse(error, "there is too much WAL to decode now");
    CL_TRY(server_begin(about->from.db, READ_COMMITTED, error));

    changelog_status status = changes_of_slot(&about->from, about->slot, &visit, error);
    server_run(about->from.db, &ignored, "ROLLBACK");
    return status;
}

static void show_unread_changes(cl_buffer *out, subject *about, const slot_state *slot)
{
    CL_AUTO(tally) counts = {0};
    changelog_error error;

    if (count_unread(about, slot, &counts, &error) != CHANGELOG_OK) {
        text_add(out, "  the changes in that WAL, which were not counted: ");
        escape_controls(out, error.message, strlen(error.message));
        text_add_char(out, '\n');
        return;
    }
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

static void show_loss(subject *about, const slot_state *slot)
{
    const changelog_subscriber_state *reader;
    cl_buffer *out = output_buffer();

    if (slot->lost) {
        text_format(out, "Slot %s is invalidated: its changes after %s are lost already.\n",
                    about->slot, lsn_text(slot->confirmed).text);
        return;
    }
    text_format(out,
                "Slot %s is at %s, with %s of WAL unread. Dropping it frees up to %s, and "
                "loses:\n",
                about->slot, lsn_text(slot->confirmed).text, size_text(slot->lag_bytes).text,
                size_text(slot->retained_bytes).text);
    show_unread_changes(out, about, slot);
    text_add(out, "  all later changes; a new slot needs a new snapshot\n");
    if (about->log == NULL)
        return;
    text_add(out, "The log stays readable, but can go on only after a gap.\n");
    for (size_t i = 0; (reader = changelog_log_subscriber(about->log, i)) != NULL; i++)
        text_format(out, "  subscriber %s will get nothing new\n", reader->name);
}

static changelog_status ask(const char *slot, changelog_error *error)
{
    char answer[128] = "";

    if (!isatty(STDIN_FILENO))
        return cl_fail(error, CL_ERROR_REFUSED, "Add --yes to drop it.",
                       "slot \"%s\" was not dropped: there is no terminal to ask on", slot);
    fprintf(stderr, "Type the slot's name, %s, to drop it: ", slot);
    if (fgets(answer, sizeof(answer), stdin) == NULL)
        fputc('\n', stderr);
    answer[strcspn(answer, "\n")] = '\0';
    if (strcmp(answer, slot) != 0)
        return cl_refuse(error, "slot \"%s\" was not dropped", slot);
    return CHANGELOG_OK;
}

static changelog_status execute_drop(int argc, char **argv, changelog_error *error)
{
    CL_AUTO(subject) about = {.address = default_address()};
    bool confirmed = false;
    const option_spec table[] = {SUBJECT_OPTIONS(&about), OPTION_FLAG("yes", 'y', &confirmed), {0}};
    char **operands;
    slot_state slot;

    CL_TRY(options_read(argc, argv, table, &operands, error));
    if (operands[0] != NULL)
        return cl_fail_argument(error, "drop takes no operands; name a slot with --slot");
    if (about.path == NULL && about.slot == NULL)
        return cl_fail_argument(error, "give --log or --slot");
    CL_TRY(subject_open(&about, error));
    CL_TRY(subject_read_slot(&about, &slot, error));
    CL_TRY(check_droppable(&about, &slot, error));
    /* The server has a slot of this name, so it has only letters, digits and underscores. */
    show_loss(&about, &slot);
    output_flush();
    if (!confirmed)
        CL_TRY(ask(about.slot, error));
    CL_TRY(slot_drop(about.from.db, about.slot, error));
    text_format(output_buffer(), "Dropped slot %s.\n", about.slot);
    return CHANGELOG_OK;
}

const command drop_command = {
    .name = "drop",
    .summary = "remove a slot, after showing what would be lost",
    .help = drop_help,
    .execute = execute_drop,
};
