#include "ops/changes.h"

#include <endian.h>

#include "server/query.h"

static bool visit_available(changelog_reader *reader, change_visit *visit, problem *failure)
{
    const changelog_transaction *txn;
    changelog_change change;
    changelog_status status = CHANGELOG_OK;

    while (!visit->passed && status >= 0 &&
           (status = changelog_reader_next(reader, &txn, &failure->error)) == CHANGELOG_OK) {
        visit->passed = changelog_transaction_lsn(txn) > visit->until;
        if (visit->passed)
            break;
        visit->after = changelog_transaction_lsn(txn);
        while ((status = changelog_reader_next_change(reader, &change, &failure->error)) ==
               CHANGELOG_OK)
            visit->visit(visit->context, change);
    }
    return problem_check(failure, status);
}

static changelog_reader *new_reader(const change_visit *visit)
{
    changelog_reader *reader = allocated(changelog_reader_new());

    if (visit->after != 0)
        changelog_reader_resume(reader, visit->after);
    return reader;
}

bool changes_of_log(const char *path, change_visit *visit, problem *failure)
{
    changelog_reader *reader = new_reader(visit);
    bool read =
        problem_check(failure, changelog_reader_add_log(reader, path, 0, &failure->error)) &&
        visit_available(reader, visit, failure);

    changelog_reader_free(reader);
    return read;
}

/* Committing each of a table's frames as it arrives saves the reader from spooling them all. */
static bool visit_frame(changelog_reader *reader, const PGresult *row, change_visit *visit,
                        problem *failure)
{
    changelog_status status =
        changelog_reader_feed(reader, PQgetvalue(row, 0, FRAME_BYTES),
                              (size_t)PQgetlength(row, 0, FRAME_BYTES), &failure->error);
    uint64_t changes = 0;

    if (PQnfields(row) > FRAME_CHANGES)
        memcpy(&changes, PQgetvalue(row, 0, FRAME_CHANGES), sizeof(changes));
    if (status >= 0 && changes != 0)
        status = changelog_reader_feed_commit(reader, visit->after + 1, be64toh(changes),
                                              &failure->error);
    return problem_check(failure, status) && visit_available(reader, visit, failure);
}

static bool visit_result(PGconn *connection, changelog_reader *reader, const PGresult *result,
                         change_visit *visit, problem *failure)
{
    if (PQresultStatus(result) == PGRES_TUPLES_OK)
        return true;
    if (PQresultStatus(result) != PGRES_SINGLE_TUPLE)
        return problem_from_server(failure, connection, result);
    if (visit_frame(reader, result, visit, failure))
        return true;
    server_cancel(connection);
    return false;
}

/* Takes the query's text. */
static bool visit_query(PGconn *connection, cl_buffer *sql, change_visit *visit, problem *failure)
{
    changelog_reader *reader = new_reader(visit);
    bool sound = server_send_for_rows(connection, text_string(sql), failure);
    bool ended = false;
    problem later;

    while (server_await_result(connection, sound ? failure : &later)) {
        PGresult *result = PQgetResult(connection);

        if (result == NULL) {
            ended = true;
            break;
        }
        if (sound)
            sound = visit_result(connection, reader, result, visit, failure);
        PQclear(result);
    }
    changelog_reader_free(reader);
    cl_buffer_free(sql);
    return sound && ended;
}

bool changes_of_slot(PGconn *connection, const char *slot, const plugin_options *options,
                     change_visit *visit, problem *failure)
{
    cl_buffer sql = {0};

    text_add(&sql, "SELECT data FROM pg_logical_slot_peek_binary_changes(");
    sql_add_literal(&sql, slot);
    text_format(&sql, ", '" LSN_FORMAT "', NULL, ", LSN_PARTS(visit->until));
    plugin_options_as_argument(options, &sql);
    text_add_char(&sql, ')');
    return visit_query(connection, &sql, visit, failure);
}

bool changes_of_table(PGconn *connection, const char *schema, const plugin_options *options,
                      uint32_t relation, change_visit *visit, problem *failure)
{
    cl_buffer sql = {0};

    snapshot_add_query(&sql, schema, options,
                       (snapshot_range){relation, .end_block = SNAPSHOT_LAST_BLOCK});
    return visit_query(connection, &sql, visit, failure);
}
