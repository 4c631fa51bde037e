#include "capture/repair/schedule.h"

#include <stdlib.h>

#include "capture/repair/report.h"
#include "common/point.h"
#include "common/program/notice.h"
#include "common/program/wait.h"

enum {
    SHORT_REST_MS = 100,
    FIRST_REST_MS = 1000,
    LONGEST_REST_MS = 300 * 1000,
    REST_PER_RELOADING_TIME = 10,
    /* A single run must end, however busy a table is. */
    ATTEMPTS_PER_RUN = 50
};

static bool needs_reload(const capture *run, const ledger_table *table)
{
    return table->due != CAUSE_NONE &&
           (!run->log.state.repair_off || table->due == CAUSE_OUTDATED_COPY);
}

static int64_t turn_ms(const capture *run, const ledger_table *table)
{
    const table_efforts *efforts = &table->efforts;
    bool needs_count = table->due == CAUSE_NONE && table->doubted != DOUBT_NONE;

    if ((!needs_reload(run, table) && !needs_count) || !ledger_wants_whole(&run->book, table) ||
        efforts->gone || efforts->untold == CAUSE_EXCLUSION)
        return INT64_MAX;
    if (!run->once)
        return efforts->rest_until_ms;
    if (efforts->failure != NULL || efforts->attempts >= ATTEMPTS_PER_RUN ||
        (efforts->repaired && table->found_at == 0 &&
         (table->due == CAUSE_UNIDENTIFIED || table->due == CAUSE_UNSENT_VALUE ||
          table->due == CAUSE_UNSENT_GENERATED)))
        return INT64_MAX;
    return efforts->rest_until_ms <= clock_ms() + SHORT_REST_MS ? efforts->rest_until_ms : 0;
}

int64_t schedule_next_ms(const capture *run)
{
    int64_t first = INT64_MAX;

    for (size_t i = 0; i < ledger_count(&run->book); i++) {
        int64_t own = turn_ms(run, ledger_at(&run->book, i));

        first = CL_MIN(first, own);
    }
    return first;
}

/*
 * Changing a publication or a type does not wait for a table's writers. What they wrote before it
 * stays out of the stream, or has the old text there, so it must be in the copy.
 */
static bool has_early_writer(table_efforts *efforts, const PGresult *writers, uint32_t id)
{
    row_range rows = rows_of(writers, id);
    bool found = false;

    for (int row = rows.first; row < rows.end; row++) {
        uint32_t xid = result_id(writers, row, 1);

        if (!efforts->knows_writers && (!found || xid_precedes(efforts->last_writer, xid)))
            efforts->last_writer = xid;
        found |= efforts->last_writer != 0 && !xid_precedes(efforts->last_writer, xid);
    }
    if (!found)
        efforts->last_writer = 0;
    efforts->knows_writers = true;
    return found;
}

static changelog_status find_writers(session *db, PGresult **writers, changelog_error *error)
{
    if (*writers != NULL)
        return CHANGELOG_OK;
    return server_query(
        db, writers, error,
        "WITH locks AS (SELECT * FROM pg_locks WHERE granted) "
        "SELECT t.relation, x.transactionid FROM locks AS t JOIN locks AS x USING "
        "(virtualtransaction) "
        "WHERE t.locktype = 'relation' AND t.mode = 'RowExclusiveLock' AND x.mode = "
        "'ExclusiveLock' "
        " AND x.locktype = 'transactionid' "
        " AND t.database = (SELECT oid FROM pg_database WHERE datname = current_database()) "
        "ORDER BY 1");
}

changelog_status schedule_choose(watch *eye, chosen_leaves *leaves, changelog_error *error)
{
    const capture *run = eye->run;
    AUTO_RESULT *writers = NULL;
    int64_t now_ms = clock_ms();

    for (size_t i = 0; i < ledger_count(&run->book); i++) {
        ledger_table *table = ledger_at(&run->book, i);
        const catalog_table *now = catalog_find(&eye->last.found, table->base.id);

        if (turn_ms(run, table) > now_ms)
            continue;
        table->efforts.attempts++;
        table->efforts.rest_until_ms = now_ms + SHORT_REST_MS;
        if (now == NULL)
            continue;
        if (table->found_at != 0) {
            CL_TRY(find_writers(eye->db, &writers, error));
            if (has_early_writer(&table->efforts, writers, now->id))
                continue;
        }
        if (table->due != CAUSE_NONE)
            notice_info("reloading %s, because %s", now->name.text, words_for(table->due)->clause);
        chosen_leaves_add(leaves, now->id, now->name.text, now->blocks, table->due == CAUSE_NONE);
    }
    return CHANGELOG_OK;
}

static int64_t doubled_rest_ms(int64_t times)
{
    return CL_MIN((int64_t)FIRST_REST_MS << CL_MIN(times, 16), LONGEST_REST_MS);
}

static void forget_failure(ledger_table *table)
{
    free(table->efforts.failure);
    table->efforts.failure = NULL;
    table->efforts.rest_until_ms = 0;
}

/* Of a table without a beginning, the log can tell only whether new storage began empty. */
static bool count_fits(const ledger_table *table, int64_t rows)
{
    if (!table->uncounted)
        return rows == table->rows;
    return table->doubted != DOUBT_STORAGE || rows != table->rows - table->rows_in_former_storage;
}

void schedule_counted(ledger *book, ledger_table *table, int64_t rows, uint64_t position)
{
    forget_failure(table);
    if (table->doubted == DOUBT_NONE || table->due != CAUSE_NONE)
        return;
    table->found_at = 0;
    if (count_fits(table, rows)) {
        table->rows = rows;
        table->uncounted = false;
    } else {
        ledger_mark_due(book, table, CAUSE_COUNT, position);
    }
    table->doubted = DOUBT_NONE;
    book->unsaved = book->stirred = true;
}

void schedule_reloaded(ledger_table *table, int64_t took_ms)
{
    int64_t now = cl_now();

    forget_failure(table);
    if (table->due == CAUSE_NONE)
        return;
    table->repairs = now - table->repaired_micros < REPEAT_MICROS ? table->repairs + 1 : 1;
    table->repaired_micros = now;
    table->repaired_cause = table->due;
    table->efforts.repaired = true;
    table->efforts.rest_until_ms =
        clock_ms() + CL_MAX(doubled_rest_ms(table->repairs - 1), REST_PER_RELOADING_TIME * took_ms);
}

void schedule_failed(ledger *book, ledger_table *table, const changelog_error *failure)
{
    table_efforts *efforts = &table->efforts;

    book->stirred = true;
    if (failure == NULL)
        return;
    if (efforts->failure == NULL || strcmp(efforts->failure->message, failure->message) != 0)
        notice_warning("%s", failure->message);
    free(efforts->failure);
    efforts->failure = memcpy(allocated(malloc(sizeof(*failure))), failure, sizeof(*failure));
    efforts->rest_until_ms = clock_ms() + CL_MIN(doubled_rest_ms(efforts->attempts - 1), 60000);
    book->troubled = true;
}
