#include "sink/apply/apply.h"

#include "common/program/notice.h"
#include "common/program/random.h"
#include "common/program/wait.h"
#include "sink/apply/admission.h"
#include "sink/apply/advice.h"
#include "sink/apply/follow.h"
#include "sink/apply/foreign_keys.h"
#include "sink/apply/links.h"
#include "sink/apply/reports.h"
#include "sink/apply/sequences.h"
#include "sink/apply/types.h"
#include "sink/apply/views.h"
#include "state/description.h"

enum {
    QUIET_MS = 1000,
    SHORTEST_ASIDE_MS = 500,
    LONGEST_ASIDE_MS = 10000,
    CAREFUL_MS = 30000,
    REBIND_MS = 30000, /* so that an index or trigger that someone adds is noticed */
    FIRST_LOAD_MS = 5000,
    RELEASE_MS = 30000, /* for which a batch may grow, so that relatives are linked again */
    TEND_MS = 2000,
    PATIENCE_MS = 60000,
    LOCKS_PER_TABLE = 8,
    CHANGES_PER_PROGRESS = 4096
};

#define INVALID_TEXT "22P02"
#define CHECK_VIOLATION "23514"
#define OVERLAPPING_PARTITIONS "42P17"
#define OUT_OF_MEMORY "53200"

static bool has_tables_behind(const apply_sink *apply)
{
    return apply->base.position.behind_count > 0;
}

/* Whether the target has all that capture's latest look has seen. */
static bool is_current(const apply_sink *apply)
{
    return apply->base.reached >= apply->copy.known.covered;
}

static changelog_status read_lock_limit(apply_sink *apply, changelog_error *error)
{
    AUTO_RESULT *locks = NULL;

    CL_TRY(server_query(apply->copy.db, &locks, error,
                        "SELECT current_setting('max_locks_per_transaction')::int8 "
                        " * current_setting('max_connections')::int8"));
    apply->most_touched = (size_t)result_number(locks, 0, 0) / LOCKS_PER_TABLE + 1;
    return CHANGELOG_OK;
}

static changelog_status load(apply_sink *apply, sink_position *stored, changelog_error *error)
{
    target *copy = &apply->copy;
    CL_AUTO(followed_log) followed = {0};

    CL_TRY(admission_read_log(copy->known.log, &followed, error));
    CL_TRY(follow_begin(copy, &followed.options, error));
    CL_TRY(admission_begin(copy, READ_SNAPSHOT, error));
    CL_TRY(store_load(copy, &followed, stored, &apply->counts, error));
    return server_run(copy->db, error, "COMMIT");
}

static changelog_status recover(sink *base, sink_position *stored, changelog_error *error)
{
    apply_sink *apply = (apply_sink *)base;
    target *copy = &apply->copy;

    base->retries.patience_ms = base->follow ? 0 : apply->has_run ? PATIENCE_MS : 1;
    base->pace.hold_until = 0;
    copy->known.keeps_tables = false;
    CL_TRY(outline_refresh(&copy->known, error));
    if (copy->db == NULL) {
        changelog_status status = admission_connect(copy, &apply->address, &base->subscription,
                                                    apply->holder, apply->has_run, error);

        if (status != CHANGELOG_OK)
            session_close(&copy->db);
        CL_TRY(status);
        CL_TRY(read_lock_limit(apply, error));
    }
    CL_TRY(load(apply, stored, error));
    if (!apply->has_run)
        apply->first_counts = apply->counts;
    apply->has_run = true;
    apply->committed_counts = apply->counts;
    apply->stored_position = stored->lsn;
    apply->bound_at = clock_ms();
    return CHANGELOG_OK;
}

/* Without changes, a stream table may still be due: after DDL, or a write by someone else. */
static changelog_status tend_views(apply_sink *apply, changelog_error *error)
{
    target *copy = &apply->copy;
    CL_AUTO(health) broken = {0};

    if (copy->views_tended_at != 0 && clock_ms() - copy->views_tended_at < TEND_MS)
        return CHANGELOG_OK;
    CL_TRY(admission_begin(copy, READ_COMMITTED, error));
    CL_TRY(views_begin(copy, error));
    CL_TRY(views_refresh(copy, &broken, error));
    CL_TRY(server_run(copy->db, error, "COMMIT"));
    report_views(apply, &broken);
    return CHANGELOG_OK;
}

/* Between transactions of the target, it follows what is not in the log's changes. */
static changelog_status follow_outline(apply_sink *apply, changelog_error *error)
{
    target *copy = &apply->copy;

    CL_TRY(outline_refresh(&copy->known, error));
    CL_TRY(types_follow(copy, apply->doubts_types, error));
    apply->doubts_types = false;
    if (copy->has_dropped)
        CL_TRY(types_drop_retired(copy, error));
    CL_TRY(sequences_follow(copy, error));
    copy->has_dropped = false;
    return tend_views(apply, error);
}

static changelog_status begin_transaction(apply_sink *apply, changelog_error *error)
{
    if (apply->is_in_transaction)
        return CHANGELOG_OK;
    apply->is_in_transaction = true;
    CL_TRY(admission_begin(&apply->copy, READ_COMMITTED, error));
    return views_begin(&apply->copy, error);
}

static bool is_kept(leaf_entry *part)
{
    if (!copied_table_is_blank((copied_table *)part))
        return true;
    copied_table_free((copied_table *)part);
    return false;
}

static void untouch(apply_sink *apply)
{
    target *copy = &apply->copy;
    bool has_blanks = false;

    for (size_t i = 0; i < target_touched_count(copy); i++) {
        copied_table *entry = target_touched(copy, i);

        entry->is_touched = entry->is_unsaved = entry->is_emptied = false;
        entry->new_conflicts = 0;
        has_blanks |= copied_table_is_blank(entry);
    }
    copy->touched.size = copy->misfits.count = copy->loose.count = 0;
    copy->known.keeps_tables = false;
    if (has_blanks)
        leaf_set_sweep(&copy->rules.leaves, is_kept);
}

/* A deferred check fails only here, and names its table in the error. */
static changelog_status blame_commit(target *copy, changelog_status status)
{
    const char *schema = PQresultErrorField(copy->db->result, PG_DIAG_SCHEMA_NAME);
    const char *name = PQresultErrorField(copy->db->result, PG_DIAG_TABLE_NAME);

    for (size_t i = 0; schema != NULL && name != NULL && i < target_touched_count(copy); i++)
        if (table_name_is(&target_touched(copy, i)->place, schema, name))
            return target_blame(copy, status, table_of(target_touched(copy, i))->base.id, schema,
                                name);
    return status;
}

static changelog_status end_transaction(apply_sink *apply, const sink_position *reached,
                                        changelog_error *error)
{
    target *copy = &apply->copy;
    CL_AUTO(health) broken = {0};

    CL_TRY(begin_transaction(apply, error));
    CL_TRY(follow_finish(copy, error));
    /* The server gives no link, trigger or index to a table whose checks are pending. */
    if (copy->has_deferred_checks)
        CL_TRY(blame_commit(copy, server_run(copy->db, error, "SET CONSTRAINTS ALL IMMEDIATE")));
    copy->has_deferred_checks = false;
    CL_TRY(links_follow(copy, reached, is_current(apply), error));
    CL_TRY(foreign_keys_restore(copy, reached, is_current(apply), error));
    CL_TRY(views_refresh(copy, &broken, error));
    for (size_t i = 0; i < target_touched_count(copy); i++)
        apply->counts.conflicts += target_touched(copy, i)->new_conflicts;
    CL_TRY(store_save(copy, reached, &apply->counts, apply->holder, error));
    CL_TRY(blame_commit(copy, server_run(copy->db, error, "COMMIT")));
    apply->is_in_transaction = false;
    apply->committed_counts = apply->counts;
    apply->stored_position = reached->lsn;
    report_commit(apply);
    report_views(apply, &broken);
    untouch(apply);
    return CHANGELOG_OK;
}

/* A label may be used before capture has looked at its type. */
static changelog_status await_labels(apply_sink *apply, changelog_error *error)
{
    target *copy = &apply->copy;

    if (copy->types.count == 0 || position_find(&apply->base.position, copy->culprit) != NULL)
        return CHANGELOG_OK;
    CL_TRY(outline_await(&copy->known, copy->position, error));
    return types_check_current(copy);
}

static bool is_a_new_misfit(const target *copy)
{
    return !id_list_has(&copy->misfits, copy->culprit) &&
           (session_failed_with(copy->db, CHECK_VIOLATION) ||
            session_failed_with(copy->db, OVERLAPPING_PARTITIONS));
}

/*
 * A table that fails is tried again with care, and then with what the log holds further on. Only
 * after that is it set aside. Each try applies the whole batch anew.
 */
static changelog_status handle_failure(apply_sink *apply, changelog_status status,
                                       changelog_error *error)
{
    target *copy = &apply->copy;
    sink *base = &apply->base;
    changelog_error other;
    bool learned;

    if (status < CHANGELOG_OK && session_failed_with(copy->db, OUT_OF_MEMORY))
        return cl_recode(error, CL_ERROR_REFUSED);
    if ((status != CL_ERROR_REFUSED && status != CL_ERROR_BUSY) || copy->culprit == 0)
        return status;
    apply->careful_since = clock_ms();
    advice_add(copy->db, error);
    if (is_a_new_misfit(copy)) {
        const copied_table *table = (copied_table *)leaf_find(&copy->rules.leaves, copy->culprit);

        id_list_add(&copy->misfits, copy->culprit);
        if (table != NULL && table->is_partitioned)
            CL_TRY(outline_await(&copy->known, copy->position, error));
        return SINK_RESTART;
    }
    if (!id_list_has(&copy->careful, copy->culprit)) {
        id_list_add(&copy->careful, copy->culprit);
        apply->doubts_types = session_failed_with(copy->db, INVALID_TEXT);
        return SINK_RESTART;
    }
    status =
        session_failed_with(copy->db, INVALID_TEXT) ? await_labels(apply, &other) : CHANGELOG_OK;

    const table_position *behind = position_find(&base->position, copy->culprit);
    if (status == CHANGELOG_OK)
        status = foresight_read(&copy->ahead, &base->subscription, copy->culprit, base->committed,
                                copy->rules.leaves_are_tables, &learned, &other);
    if (status < CHANGELOG_OK)
        *error = other;
    if (status != CHANGELOG_OK || learned)
        return status < CHANGELOG_OK ? status : SINK_RESTART;
    base->pace.aside_ms =
        behind ? CL_MIN(2 * base->pace.aside_ms, LONGEST_ASIDE_MS) : SHORTEST_ASIDE_MS;
    return sink_set_aside(base, copy->culprit, text_string(&copy->culprit_name), error);
}

static void relax(apply_sink *apply)
{
    target *copy = &apply->copy;
    int64_t now = clock_ms();
    bool ends_care = copy->careful.count > 0 && now - apply->careful_since >= CAREFUL_MS;

    if (!has_tables_behind(apply) && apply->base.reached >= copy->ahead.reached)
        foresight_free(&copy->ahead);
    if (ends_care)
        copy->careful.count = 0;
    if (!ends_care && now - apply->bound_at < REBIND_MS)
        return;
    apply->bound_at = now;
    target_rebind_all(copy);
}

/* If something keeps such a table from being dropped, it is set aside like any other. */
static void doom_displaced(apply_sink *apply)
{
    target *copy = &apply->copy;

    if (!is_current(apply) || (apply->tidied_to == copy->known.covered && !copy->has_displaced))
        return;
    apply->tidied_to = copy->known.covered;
    copy->has_displaced = false;
    follow_doom_displaced(copy, &apply->base.position);
}

static changelog_status try_commit(apply_sink *apply, const sink_position *reached,
                                   changelog_error *error)
{
    doom_displaced(apply);
    if (apply->is_in_transaction || apply->copy.doomed.size > 0 ||
        reached->lsn != apply->stored_position || apply->copy.had_tables_behind ||
        links_are_due(&apply->copy, is_current(apply)))
        CL_TRY(end_transaction(apply, reached, error));
    CL_TRY(follow_outline(apply, error));
    relax(apply);
    apply->base.pace.batch_changes = 0;
    report_counts(apply, false);
    report_progress(apply);
    return CHANGELOG_OK;
}

static changelog_status commit(sink *base, const sink_position *reached, changelog_error *error)
{
    apply_sink *apply = (apply_sink *)base;

    return handle_failure(apply, try_commit(apply, reached, error), error);
}

static changelog_status start(sink *base, changelog_error *error)
{
    apply_sink *apply = (apply_sink *)base;
    target *copy = &apply->copy;

    copy->selection = subscription_take_tables(base->input.reader);
    copy->rules.reader = base->input.reader;
    apply->tidied_to = 0;
    report_commit(apply);
    return follow_outline(apply, error);
}

static void begin(sink *base, const changelog_transaction *txn)
{
    apply_sink *apply = (apply_sink *)base;

    apply->copy.position = changelog_transaction_lsn(txn);
    apply->is_own = apply->is_new_own = changelog_transaction_xid(txn) == 0;
    changelog_transaction_time(txn, &apply->last_commit_micros);
}

static bool is_short_of_locks(const apply_sink *apply)
{
    return target_touched_count(&apply->copy) >= apply->most_touched / 2;
}

/*
 * A transaction of the server can lock only so many tables. One of capture's own may touch more,
 * but can be applied twice, and so may be committed in parts.
 */
static changelog_status mind_locks(apply_sink *apply, changelog_change change,
                                   changelog_error *error)
{
    sink *base = &apply->base;
    size_t touched = target_touched_count(&apply->copy);

    if (is_short_of_locks(apply))
        base->pace.batch_changes = 1;
    if (touched < apply->most_touched || !apply->is_own || apply->copy.doomed.size > 0 ||
        changelog_change_op(change) <= CHANGELOG_SNAPSHOT)
        return CHANGELOG_OK;
    position_advance(&base->position, base->reached);
    return end_transaction(apply, &base->position, error);
}

static uint64_t earliest_commit(const apply_sink *apply)
{
    const target *copy = &apply->copy;
    uint64_t position = copy->hold_until;

    if (copy->loose.count > 0)
        position = CL_MAX(position, copy->known.covered);
    if (copy->links.are_released && !is_short_of_locks(apply) &&
        clock_ms() - copy->links.released_at < RELEASE_MS)
        position = CL_MAX(position, copy->links.settled_at);
    return position;
}

/* Capture's options change only with a reload of all tables. */
static changelog_status check_options(apply_sink *apply, changelog_error *error)
{
    CL_AUTO(followed_log) followed = {0};

    CL_TRY(admission_read_log(apply->copy.known.log, &followed, error));

    CL_AUTO(cl_buffer) options = plugin_options_store(&followed.options);
    return strcmp(options.text, apply->copy.options.text) == 0 ? CHANGELOG_OK : SINK_RESTART;
}

static changelog_status try_change(apply_sink *apply, changelog_change change,
                                   changelog_error *error)
{
    target *copy = &apply->copy;

    /* A reload may be there because a type has changed. */
    if (apply->is_new_own) {
        apply->is_new_own = false;
        CL_TRY(check_options(apply, error));
        CL_TRY(outline_refresh(&copy->known, error));
        CL_TRY(types_check_current(copy));
    }
    CL_TRY(mind_locks(apply, change, error));
    CL_TRY(begin_transaction(apply, error));
    CL_TRY(follow_change(copy, change, error));
    apply->base.pace.hold_until = earliest_commit(apply);
    apply->base.pace.backlog_ms = copy->owed_key.size > 0 ? FIRST_LOAD_MS : 0;
    if (++apply->counts.changes % CHANGES_PER_PROGRESS == 0)
        report_progress(apply);
    return CHANGELOG_OK;
}

static changelog_status take_change(sink *base, changelog_change change, changelog_error *error)
{
    apply_sink *apply = (apply_sink *)base;

    if (changelog_change_op(change) == CHANGELOG_MESSAGE)
        return CHANGELOG_OK;

    changelog_status status = try_change(apply, change, error);
    return status == CHANGELOG_OK ? status : handle_failure(apply, status, error);
}

static uint32_t owner_of(sink *base, changelog_change change)
{
    return change_owner(change, ((apply_sink *)base)->copy.rules.leaves_are_tables);
}

/* The connection, and with it the lock, outlasts an attempt if it can. */
static void close_attempt(sink *base)
{
    apply_sink *apply = (apply_sink *)base;
    session **db = &apply->copy.db;
    changelog_error ignored;

    if (*db != NULL) {
        PGTransactionStatusType state = PQtransactionStatus((*db)->connection);

        if (state != PQTRANS_IDLE &&
            (state == PQTRANS_ACTIVE || server_run(*db, &ignored, "ROLLBACK") != CHANGELOG_OK))
            session_close(db);
    }
    apply->is_in_transaction = false;
    target_forget(&apply->copy);
}

apply_sink apply_sink_new(void)
{
    static const sink_type type = {.recover = recover,
                                   .table_of = owner_of,
                                   .start = start,
                                   .begin = begin,
                                   .change = take_change,
                                   .commit = commit,
                                   .close = close_attempt};

    return (apply_sink){
        .base = {&type,
                 .pace = {.quiet_ms = QUIET_MS, .aside_ms = SHORTEST_ASIDE_MS, .finishes = true}},
        .holder = random_number(),
        .reported_counts = {-1, -1}};
}

changelog_status apply_run(apply_sink *apply, changelog_error *error)
{
    apply->copy.known.log = apply->base.subscription.log;
    apply->began_at = clock_ms();

    changelog_status status = sink_run(&apply->base, error);
    report_end(apply);
    return status;
}

void apply_sink_free(apply_sink *apply)
{
    target *copy = &apply->copy;

    target_forget(copy);
    session_close(&copy->db);
    outline_free(&copy->known);
    foresight_free(&copy->ahead);
    id_list_free(&copy->careful);
    id_list_free(&copy->misfits);
    server_address_free(&apply->address);
    sink_free(&apply->base);
}
