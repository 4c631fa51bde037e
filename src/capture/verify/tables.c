/* Reads the live tables one by one, and compares each with the replica. */
#include <inttypes.h>

#include "capture/verify/verify.h"
#include "common/program/escape.h"
#include "common/program/notice.h"
#include "lib/objects.h"

enum { TABLE_ID, TABLE_NAME, RELATION_ID };

/* The captured relations, by the table that they are reported under. */
static changelog_status list_tables(verification *run, PGresult **listed, changelog_error *error)
{
    channel *from = &run->about.from;

    CL_TRY(channel_await_tables(from, listed, error));

    CL_AUTO(cl_buffer) relations = listed_relations(*listed);
    return server_query(from->db, listed, error,
                        "SELECT id::oid, id::text COLLATE \"C\", relation::oid "
                        "FROM unnest(%s::regclass[]) AS relation, coalesce(%s, relation) AS id "
                        "ORDER BY 2, 3",
                        relations.text,
                        run->copy.rules.leaves_are_tables ? "NULL" : "pg_partition_root(relation)");
}

static const char *why_no_beginning(const subject *about)
{
    if (changelog_log_get(about->log, CHANGELOG_LOG_START) != 0)
        return "retention has removed its beginning";
    if (about->state.reload != RELOAD_NONE)
        return "capture has not finished copying the tables";
    return "it holds no snapshot of this table";
}

/* The rows from `first` to before `end` list the relations of one table. */
static changelog_status compare(verification *run, const PGresult *listed, int first, int end,
                                comparison *state, changelog_error *error)
{
    change_visit visit = {comparison_visit, state, .until = UINT64_MAX,
                          .selection = run->replay.selection};

    for (int i = first; i < end; i++)
        CL_TRY(
            changes_of_table(&run->about.from, result_id(listed, i, RELATION_ID), &visit, error));
    return comparison_finish(state, error);
}

static changelog_status verify_table(verification *run, const PGresult *listed, int first, int end,
                                     changelog_error *error)
{
    leaf_entry *table = effects_table(&run->copy.rules, result_id(listed, first, TABLE_ID));
    CL_AUTO(comparison)
    state = {&run->copy, table, run->target.read ? NULL : why_no_beginning(&run->about),
             .most_keys = (uint64_t)run->most_keys};
    CL_AUTO(cl_buffer) lines = {0};
    changelog_error obstacle;
    changelog_status read = compare(run, listed, first, end, &state, &obstacle);

    if (cl_is_library_error(read)) {
        *error = obstacle;
        return read;
    }
    /* Rolling back also releases the table's lock. */
    if (server_run(run->about.from.db, error, "ROLLBACK TO reading") != CHANGELOG_OK) {
        if (read != CHANGELOG_OK)
            notice_failure(&obstacle);
        return error->code;
    }
    run->verdicts[comparison_verdict(&state, PQgetvalue(listed, first, TABLE_NAME),
                                     read == CHANGELOG_OK ? NULL : obstacle.message, &lines)]++;
    run->report(text_string(&lines));
    return CHANGELOG_OK;
}

static bool is_listed(const PGresult *listed, uint32_t id)
{
    for (int i = 0; i < PQntuples(listed); i++)
        if (result_id(listed, i, TABLE_ID) == id)
            return true;
    return false;
}

static changelog_status check_wanted(const verification *run, const PGresult *listed,
                                     changelog_error *error)
{
    AUTO_RESULT *name = NULL;

    for (size_t i = 0; i < run->copy.wanted.count; i++) {
        if (is_listed(listed, run->copy.wanted.ids[i]))
            continue;
        CL_TRY(server_query(run->about.from.db, &name, error, "SELECT %" PRIu32 "::regclass",
                            run->copy.wanted.ids[i]));
        return cl_refuse(error, "%s is not among the tables that the log captures",
                         PQgetvalue(name, 0, 0));
    }
    if (PQntuples(listed) == 0)
        return cl_refuse(error, "the database has no table that the log captures");
    return CHANGELOG_OK;
}

static changelog_status stop_at_row(void *context, replica_row *row, changelog_error *error)
{
    (void)context;
    (void)row;
    (void)error;
    return CHANGELOG_END;
}

static changelog_status report_former_table(verification *run, const leaf_entry *table,
                                            const PGresult *listed, changelog_error *error)
{
    CL_AUTO(cl_buffer) line = {0};

    for (const leaf_entry *part = table; part != NULL; part = leaf_after(table, part)) {
        changelog_status status =
            replica_scan(&run->copy, (const replica_leaf *)part, stop_at_row, NULL, error);

        if (status == CHANGELOG_OK)
            continue;
        if (status != CHANGELOG_END || is_listed(listed, table->id))
            return CL_MIN(status, CHANGELOG_OK);
        escape_table(&line, part->layout.shape, CHANGELOG_REPORTED);
        text_add(&line, ": skipped: it has rows in the log, but was dropped or is no longer "
                        "captured\n");
        run->report(text_string(&line));
        break;
    }
    return CHANGELOG_OK;
}

/* A target has a description of each table, also of those that its filters leave out. */
static bool passes_filters(const verification *run, uint32_t id)
{
    const leaf_entry *table = leaf_find(&run->copy.rules.leaves, id);
    bool is_described = false;

    for (const leaf_entry *part = table; part != NULL && run->replay.selection != NULL;
         part = leaf_after(table, part)) {
        const changelog_table *shape = part->layout.shape;

        if (shape != NULL &&
            cl_selection_wants(run->replay.selection,
                               (cl_lineage){shape->description.relations, CHANGELOG_ROOT + 1}))
            return true;
        is_described |= shape != NULL;
    }
    return !is_described;
}

changelog_status verify_tables(verification *run, changelog_error *error)
{
    const leaf_set *leaves = &run->copy.rules.leaves;
    AUTO_RESULT *listed = NULL;

    CL_TRY(server_run(run->about.from.db, error, "SAVEPOINT reading"));
    CL_TRY(list_tables(run, &listed, error));
    CL_TRY(check_wanted(run, listed, error));
    for (int first = 0, end = 0; first < PQntuples(listed); first = end) {
        uint32_t id = result_id(listed, first, TABLE_ID);

        while (end < PQntuples(listed) && result_id(listed, end, TABLE_ID) == id)
            end++;
        if (replica_wants(&run->copy, id) && passes_filters(run, id))
            CL_TRY(verify_table(run, listed, first, end, error));
    }
    for (size_t i = 0; i < leaves->count; i++)
        if (leaves->all[i]->table == leaves->all[i])
            CL_TRY(report_former_table(run, leaves->all[i], listed, error));
    return CHANGELOG_OK;
}
