#include "capture/reload/commit.h"

#include "capture/own.h"
#include "capture/repair/judge.h"
#include "capture/repair/schedule.h"
#include "common/point.h"
#include "lib/objects.h"

changelog_status record_staged(capture *run, size_t count, uint64_t complete,
                               changelog_error *error)
{
    capture_state *state = &run->log.state;

    if (state->reload != RELOAD_NONE) {
        state->reload = count > 0 ? RELOAD_COPIED : RELOAD_NONE;
        state->staged = count;
    }
    return intake_sync(&run->log, complete, error);
}

/* A copy mends what a look has found only if its snapshot is the later one. */
static void note_reloaded(ledger *book, staged_copy copy, int64_t took_ms)
{
    ledger_table *table = ledger_find(book, copy.table);

    for (leaf_entry *part = table ? &table->base : NULL; part != NULL;
         part = leaf_after(&table->base, part)) {
        ledger_table *leaf = (ledger_table *)part;

        schedule_reloaded(leaf, took_ms);
        if (leaf->found_at > copy.lsn)
            continue;
        leaf->due = CAUSE_NONE;
        leaf->doubted = DOUBT_NONE;
        leaf->found_at = 0;
    }
    book->unsaved = book->troubled = book->stirred = true;
}

/* Ends a transaction that holds the first `count` copies. */
static changelog_status finish(capture *run, staging *staged, size_t count, uint64_t complete,
                               int64_t took_ms, changelog_error *error)
{
    if (count > 0)
        staging_mark_taken(run, staged->copies[count - 1]);
    CL_TRY(record_staged(run, staged->count - count, complete, error));
    for (size_t i = 0; i < count; i++)
        note_reloaded(&run->book, staged->copies[i], took_ms);
    retry_progressed(&run->tries);
    return staging_list(run, staged, error);
}

changelog_status commit_first_copies(capture *run, const server_identity *server,
                                     const server_catalog *found, staging *staged,
                                     changelog_error *error)
{
    capture_state *state = &run->log.state;
    uint64_t start = state->slot_start;
    CL_AUTO(own_transaction) txn = {0};
    int64_t micros = staged->count > 0 ? staged->copies[0].micros : cl_now();
    size_t count = 0;

    if (intake_position(&run->log) != start || changelog_writer_position(run->log.writer) >= start)
        return CHANGELOG_OK;
    CL_TRY(ledger_catch_up(&run->book, error));
    own_open(&txn, &run->log, server);
    /* On a new server, even an equal OID may be another table's. */
    CL_TRY(judge_departures(&run->book, state->new_source ? &(server_catalog){0} : found,
                            &txn.changes, error));
    for (size_t i = 0; i < ledger_count(&run->book); i++)
        ledger_at(&run->book, i)->efforts.gone = false;
    state->new_source = false;
    for (; count < staged->count && staged->copies[count].lsn == start; count++) {
        CL_TRY(own_make_way(&txn, error));
        CL_TRY(staging_append(run, staged->copies[count], error));
    }
    CL_TRY(own_commit(&txn, start, micros, error));
    return finish(run, staged, count, txn.begun ? start : 0, 0, error);
}

static bool is_spoiled(const capture *run, const sequel *rest, staged_copy copy)
{
    const ledger_table *table = ledger_find(&run->book, copy.table);
    const sequel_table *own = sequel_find(rest, copy.table);

    return table == NULL || table->efforts.gone ||
           !visibility_includes(&rest->views[own->view], table->reshaped) ||
           (run->log.rows != NULL && whole_rows_spoils(run->log.rows, &rest->views[own->view]));
}

/*
 * The ledger misses a rename of a table that the log has not described. Under its old name, the
 * copy could displace another table.
 */
static changelog_status check_name(capture *run, const server_catalog *found, staged_copy copy,
                                   bool *is_outdated, changelog_error *error)
{
    const catalog_table *now = catalog_find(found, copy.table);
    const changelog_table *then;

    CL_TRY(staging_description(run, copy, &then, error));
    *is_outdated = now != NULL && then != NULL &&
                   !same_name(&then->description.relations[CHANGELOG_REPORTED],
                              &now->shape->description.relations[CHANGELOG_REPORTED]);
    changelog_table_release(then);
    return CHANGELOG_OK;
}

static changelog_status begin_anew(capture *run, const staging *staged, sequel *rest,
                                   changelog_error *error)
{
    sequel_free(rest);
    CL_TRY(sequel_add_staged(rest, run, staged, error));
    return sequel_begin(rest, run, error);
}

/* Whether it has the sequel of each staged copy, and of no other table. */
static bool fits(const sequel *rest, const staging *staged)
{
    size_t repeated = 0;

    for (size_t i = 0; i < rest->count; i++)
        repeated += rest->tables[i].repeated;
    for (size_t i = 0; i < staged->count; i++) {
        const sequel_table *own = sequel_find(rest, staged->copies[i].table);

        if (own == NULL)
            return false;
        repeated -= own->repeated;
    }
    return rest->reader != NULL && repeated == 0;
}

static changelog_status remove_spoiled(capture *run, const server_catalog *found, staging *staged,
                                       const sequel *rest, id_list *spoiled, changelog_error *error)
{
    for (size_t i = 0; i < staged->count; i++) {
        bool goes = rest == NULL || is_spoiled(run, rest, staged->copies[i]);

        if (!goes)
            CL_TRY(check_name(run, found, staged->copies[i], &goes, error));
        if (!goes)
            continue;
        id_list_add(spoiled, staged->copies[i].table);
        CL_TRY(staging_remove(run, staged->copies[i], error));
    }
    return staging_list(run, staged, error);
}

static changelog_status read_sequels(capture *run, const server_catalog *found, staging *staged,
                                     sequel *rest, id_list *spoiled, changelog_error *error)
{
    CL_TRY(sequel_catch_up(rest, error));
    if (!fits(rest, staged))
        CL_TRY(begin_anew(run, staged, rest, error));
    CL_TRY(remove_spoiled(run, found, staged, rest, spoiled, error));
    if (!fits(rest, staged))
        CL_TRY(begin_anew(run, staged, rest, error));
    return sequel_catch_up(rest, error);
}

changelog_status commit_prepare(capture *run, const server_catalog *found, staging *staged,
                                sequel *rest, id_list *spoiled, changelog_error *error)
{
    changelog_status status = read_sequels(run, found, staged, rest, spoiled, error);

    return status == CHANGELOG_ERROR_INCOMPLETE
               ? remove_spoiled(run, found, staged, NULL, spoiled, error)
               : status;
}

changelog_status commit_copies(capture *run, const server_identity *server, staging *staged,
                               sequel *rest, int64_t micros, int64_t took_ms,
                               changelog_error *error)
{
    CL_AUTO(own_transaction) txn = {0};

    if (staged->count == 0)
        return record_staged(run, 0, 0, error);
    own_open(&txn, &run->log, server);
    CL_TRY(own_make_way(&txn, error));
    for (size_t i = 0; i < staged->count; i++)
        CL_TRY(staging_append(run, staged->copies[i], error));
    CL_TRY(sequel_append(rest, error));
    CL_TRY(own_commit(&txn, intake_last_position(&run->log) + 1, micros, error));
    return finish(run, staged, staged->count, 0, took_ms, error);
}
