/* The status, for people. */
#include "capture/whole/store.h"
#include "cli/output.h"
#include "cli/status.h"
#include "common/program/escape.h"
#include "common/program/units.h"
#include "sink/health.h"

static void add_heading(cl_buffer *out, const char *thing, const char *name, const char *state)
{
    text_format(out, "%s ", thing);
    escape_controls(out, name, strlen(name));
    text_format(out, ": %s\n", state);
}

static void add_slot(cl_buffer *out, const status_report *status)
{
    const slot_state *slot = &status->slot;

    add_heading(out, "Slot", status->about.slot,
                !slot->ours  ? "missing"
                : slot->lost ? "invalidated"
                : slot->pid  ? "active"
                             : "inactive");
    if (!slot->ours || slot->lost)
        return;
    text_format(out, "  confirmed     %s\n  lag           %s",
                lsn_text(subject_lsn(&status->about, slot->confirmed)).text,
                size_text(slot->lag_bytes).text);
    if (status->lag_micros > 0)
        text_format(out, ", at most %s", duration_text(status->lag_micros).text);
    text_format(out, "%s\n  WAL retained  %s\n  room left     %s\n",
                status->lag_micros == 0 ? ", caught up" : "", size_text(slot->retained_bytes).text,
                slot->unreserved                     ? "none"
                : slot->room_bytes == UNKNOWN_AMOUNT ? "no limit but the server's disk"
                                                     : size_text(slot->room_bytes).text);
}

static void add_transaction(cl_buffer *out, const char *label, int64_t lsn, int64_t time)
{
    if (lsn != 0)
        text_format(out, "  %-13s %s %s\n", label, lsn_text((uint64_t)lsn).text,
                    time == CHANGELOG_NO_TIME ? "" : time_text(time).text);
}

static void add_log(cl_buffer *out, const subject *about)
{
    const changelog_log *log = about->log;

    add_heading(out, "Log", about->path,
                changelog_log_get(log, CHANGELOG_LOG_HAS_WRITER) ? "being written" : "no writer");
    text_format(
        out, "  size          %s in %s\n",
        size_text(changelog_log_get(log, CHANGELOG_LOG_BYTES)).text,
        count_text((uint64_t)changelog_log_get(log, CHANGELOG_LOG_SEGMENTS), "segment").text);
    if (about->state.whole_rows.size > 0)
        text_format(out, "  whole rows    %s\n", size_text(kept_store_size(about->path)).text);
    add_transaction(out, "oldest", changelog_log_get(log, CHANGELOG_LOG_FIRST_LSN),
                    changelog_log_get(log, CHANGELOG_LOG_FIRST_TIME));
    add_transaction(out, "newest", changelog_log_get(log, CHANGELOG_LOG_LAST_LSN),
                    changelog_log_get(log, CHANGELOG_LOG_LAST_TIME));
    if (about->state.reload != RELOAD_NONE)
        text_add(out, "  snapshot      not finished\n");
}

static void add_repair(cl_buffer *out, const repair_item *item)
{
    const cause_words *words = words_for(item->cause);

    if (item->cause == CAUSE_UNWATCHED)
        return;
    add_heading(out, "Table", item->table, item->due ? "needs a repair" : "is repaired often");
    text_format(out, "  because       %s\n", words->clause);
    if (item->reloads > 0)
        text_format(out, "  reloaded      %s\n  lasting fix   %s\n",
                    count_text((uint64_t)item->reloads, "time").text, words->remedy);
}

static void add_subscriber(cl_buffer *out, const char *log,
                           const changelog_subscriber_state *reader)
{
    sink_counts counts;

    add_heading(out, "Subscriber", reader->name,
                reader->damaged    ? "damaged"
                : reader->fell_off ? "fell off the log"
                : reader->active   ? "active"
                                   : "inactive");
    if (!reader->damaged)
        text_format(out, "  position      %s\n  lag           %s, %s\n",
                    lsn_text(reader->position).text, size_text((int64_t)reader->lag_bytes).text,
                    reader->lag_bytes ? duration_text(reader->lag_micros).text : "caught up");
    if (counts_read(log, reader->name, &counts))
        text_format(out, "  applied       %s, %s\n",
                    count_text((uint64_t)counts.changes, "change").text,
                    count_text((uint64_t)counts.conflicts, "conflict").text);
}

void status_print_text(const status_report *status)
{
    const changelog_log *log = status->about.log;
    const changelog_subscriber_state *reader;
    cl_buffer *out = output_buffer();

    if (status->reached)
        add_slot(out, status);
    if (log == NULL)
        return;
    add_log(out, &status->about);
    for (size_t i = 0; i < status->repairs.count; i++)
        add_repair(out, &status->repairs.items[i]);
    for (size_t i = 0; (reader = changelog_log_subscriber(log, i)) != NULL; i++)
        add_subscriber(out, status->about.path, reader);
}
