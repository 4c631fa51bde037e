#include "capture/admin/status.h"

#include <stdlib.h>

#include "capture/retry.h"
#include "common/program/units.h"
#include "common/program/wait.h"

changelog_error *status_add_problem(status_report *status)
{
    status->problems = allocated(
        reallocarray(status->problems, status->problem_count + 1, sizeof(changelog_error)));
    return &status->problems[status->problem_count++];
}

/* Nothing that is still to be captured committed before the log's last transaction. */
static int64_t bound_lag(const status_report *status)
{
    const changelog_log *log = status->about.log;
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
static changelog_status measure(status_report *status, changelog_error *error)
{
    enum { PATIENCE_MS = 3000, PAUSE_MS = 50 };
    slot_state *slot = &status->slot;
    uint64_t end = 0;

    CL_TRY(subject_open(&status->about, error));
    for (int64_t deadline = clock_ms() + PATIENCE_MS;; wait_for(NULL, 0, PAUSE_MS)) {
        CL_TRY(subject_read_slot(&status->about, slot, error));
        if (end == 0)
            end = slot->wal_end;
        status->lag_micros = slot->confirmed >= end ? 0 : bound_lag(status);
        if (slot->pid == 0 || clock_ms() > deadline ||
            (status->lag_micros >= 0 && status->lag_micros < PATIENCE_MS * 1000))
            return CHANGELOG_OK;
    }
}

static void check_limit(status_report *status, status_limit limit, int64_t amount, const char *what,
                        const char *name)
{
    short_text (*text)(int64_t) = limit_is_duration(limit) ? duration_text : size_text;
    const threshold *given = &status->limits[limit];

    if (given->option == NULL || (amount == UNKNOWN_AMOUNT && limit == MIN_ROOM))
        return;
    if (amount == UNKNOWN_AMOUNT)
        cl_refuse(status_add_problem(status), "%s \"%s\" is unknown, so --%s may be exceeded", what,
                  name, given->option);
    else if (limit == MIN_ROOM ? amount < given->amount : amount > given->amount)
        cl_refuse(status_add_problem(status), "%s \"%s\" is %s, and --%s is %s", what, name,
                  text(amount).text, given->option, text(given->amount).text);
}

static void complain(status_report *status, const char *thing, const char *name, const char *state,
                     const char *hint)
{
    cl_fail(status_add_problem(status), CL_ERROR_REFUSED, hint, "%s \"%s\" %s", thing, name, state);
}

static void judge_slot(status_report *status)
{
    static const char start_over[] =
        "Changes are lost. \"changelog capture --accept-gap\" reloads the tables and goes on.";
    const slot_state *slot = &status->slot;
    const char *name = status->about.slot;
    uint64_t log_end = subject_log_end(&status->about);

    status->gap = slot->ours && log_end != 0 && slot->confirmed > log_end;
    if (!slot->ours) {
        const char *other = status->about.source->is_stock
                                ? "is not a pgoutput slot of this database"
                                : "is not a pg_changelog slot of this database";

        complain(status, "slot", name, slot->exists ? other : "does not exist",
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
    if (status->require_active && slot->pid == 0)
        complain(status, "slot", name, "is not being read", "Start changelog capture.");
    check_limit(status, MAX_LAG, status->lag_micros, "the lag of slot", name);
    check_limit(status, MAX_LAG_BYTES, slot->lag_bytes, "the lag of slot", name);
    check_limit(status, MAX_RETAINED, slot->retained_bytes, "the WAL retained by slot", name);
    check_limit(status, MIN_ROOM, slot->room_bytes, "the room left for slot", name);
}

static void judge_repairs(status_report *status)
{
    const repair_report *repairs = &status->repairs;
    changelog_error error;

    if (repair_report_read(&status->repairs, status->about.path, &error) != CHANGELOG_OK)
        *status_add_problem(status) = error;
    for (size_t i = 0; i < repairs->count; i++)
        if (repairs->items[i].due)
            repair_item_explain(&repairs->items[i], status->about.state.repair_off,
                                status_add_problem(status));
}

static void judge_log(status_report *status)
{
    const subject *about = &status->about;
    bool has_writer = changelog_log_get(about->log, CHANGELOG_LOG_HAS_WRITER);
    const changelog_subscriber_state *reader;
    changelog_error cause;

    if (has_writer)
        status->retrying = retry_cause_read(about->path, &cause);
    if (status->retrying) {
        cl_prefix(&cause, "capture has failed, and is trying again");
        *status_add_problem(status) = cause;
    }
    judge_repairs(status);
    if (status->require_active && status->log_only && !has_writer)
        complain(status, "log", about->path, "has no writer", "Start changelog capture.");
    check_limit(status, MAX_LOG_SIZE, changelog_log_get(about->log, CHANGELOG_LOG_BYTES),
                "the size of log", about->path);
    for (size_t i = 0; (reader = subject_subscriber(about, i)) != NULL; i++) {
        if (reader->damaged || reader->fell_off)
            complain(status, "subscriber", reader->name,
                     reader->damaged ? "is damaged" : "has missed changes that retention removed",
                     "Move or remove it with changelog subscribers.");
        check_limit(status, MAX_SUBSCRIBER_LAG, reader->lag_micros, "the lag of subscriber",
                    reader->name);
        check_limit(status, MAX_SUBSCRIBER_LAG_BYTES, (int64_t)reader->lag_bytes,
                    "the lag of subscriber", reader->name);
    }
}

void status_examine(status_report *status)
{
    changelog_error error;
    changelog_status read =
        status->log_only ? subject_read_log(&status->about, &error) : measure(status, &error);

    status->reached = read == CHANGELOG_OK && !status->log_only;
    if (read != CHANGELOG_OK)
        *status_add_problem(status) = error;
    if (status->reached)
        judge_slot(status);
    if (status->about.log != NULL)
        judge_log(status);
}

void status_report_free(status_report *status)
{
    free(status->problems);
    repair_report_free(&status->repairs);
    subject_free(&status->about);
}
