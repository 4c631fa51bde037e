/* Reads the live tables one by one, and compares each with the replica. */
#include <inttypes.h>

#include "common/program/escape.h"
#include "ops/verify.h"
#include "output.h"
#include "report.h"
#include "server/query.h"

enum { TABLE_ID, TABLE_NAME, RELATION_ID };

/* The captured relations, by the table that they are reported under. */
static PGresult *list_tables(verification *run, problem *failure)
{
    cl_buffer options = {0};

    plugin_options_as_argument(&run->subject.options, &options);
    PGresult *listed = server_query(
        run->subject.connection, failure,
        "SELECT id::oid, id::text COLLATE \"C\", relation::oid "
        "FROM %s.pg_changelog_snapshot_tables(%s), coalesce(%s, relation) AS id ORDER BY 2, 3",
        text_string(&run->schema), text_string(&options),
        run->copy->partition_root ? "pg_partition_root(relation)" : "NULL");
    cl_buffer_free(&options);
    return listed;
}

static const char *why_no_beginning(const target *subject)
{
    if (changelog_log_get(subject->log, CHANGELOG_LOG_START) != 0)
        return "retention has removed its beginning";
    if (target_awaits_snapshot(subject))
        return "capture has not finished copying the tables";
    return "it holds no snapshot of this table";
}

/* The rows from `first` to before `end` list the relations of one table. */
static bool verify_table(verification *run, const PGresult *listed, int first, int end,
                         problem *failure)
{
    target *subject = &run->subject;
    uint32_t id = (uint32_t)result_number(listed, first, TABLE_ID);
    comparison state = {run->copy, replica_find(run->copy, id, id), why_no_beginning(subject),
                        .most_keys = (uint64_t)run->most_keys};
    change_visit visit = {comparison_visit, &state, .until = UINT64_MAX};
    problem obstacle = {0};
    bool read = true;

    for (int i = first; i < end && read; i++)
        read = changes_of_table(subject->connection, text_string(&run->schema), &subject->options,
                                (uint32_t)result_number(listed, i, RELATION_ID), &visit, &obstacle);
    if (read)
        comparison_finish(&state);

    /* Rolling back also releases the table's lock. */
    bool sound = scratch_check(run->copy->space, failure) &&
                 server_run(subject->connection, failure, "ROLLBACK TO reading");
    if (sound)
        run->verdicts[comparison_print(&state, PQgetvalue(listed, first, TABLE_NAME),
                                       read ? NULL : obstacle.error.message)]++;
    else if (!read)
        report_failure(&obstacle.error);
    output_flush();
    comparison_free(&state);
    return sound;
}

static bool is_listed(const PGresult *listed, uint32_t id)
{
    for (int i = 0; i < PQntuples(listed); i++)
        if (result_number(listed, i, TABLE_ID) == id)
            return true;
    return false;
}

static bool check_wanted(const verification *run, const PGresult *listed, problem *failure)
{
    for (size_t i = 0; i < run->copy->wanted_count; i++) {
        if (is_listed(listed, run->copy->wanted[i]))
            continue;

        PGresult *name = server_query(run->subject.connection, failure,
                                      "SELECT %" PRIu32 "::regclass", run->copy->wanted[i]);
        if (name != NULL)
            problem_set(failure, "%s is not among the tables that the log captures",
                        PQgetvalue(name, 0, 0));
        PQclear(name);
        return false;
    }
    return PQntuples(listed) > 0 ||
           problem_set(failure, "the database has no table that the log captures");
}

static void note_former_tables(const replica *copy, const PGresult *listed)
{
    for (size_t i = 0; i < copy->table_count; i++) {
        const replica_leaf *leaf = copy->tables[i];
        cl_buffer *out = output_buffer();

        while (leaf != NULL && leaf->rows.count == 0)
            leaf = leaf->next;
        if (leaf == NULL || is_listed(listed, leaf->table_id))
            continue;
        escape_table(out, leaf->shape, CHANGELOG_REPORTED);
        text_add(out, ": skipped: it has rows in the log, but was dropped or is no longer "
                      "captured\n");
    }
}

bool verify_tables(verification *run, problem *failure)
{
    PGresult *listed = list_tables(run, failure);
    bool sound = listed != NULL && check_wanted(run, listed, failure);

    for (int first = 0, end = 0; sound && first < PQntuples(listed); first = end) {
        int64_t id = result_number(listed, first, TABLE_ID);

        while (end < PQntuples(listed) && result_number(listed, end, TABLE_ID) == id)
            end++;
        if (replica_wants(run->copy, (uint32_t)id))
            sound = verify_table(run, listed, first, end, failure);
    }
    if (sound)
        note_former_tables(run->copy, listed);
    PQclear(listed);
    return sound;
}
