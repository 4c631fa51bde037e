#include "server/query.h"

#include <stdlib.h>

#include "common/program/wait.h"
#include "server/liveness.h"

void result_free(PGresult **result)
{
    PQclear(*result);
    *result = NULL;
}

static void forget_statement(session *db)
{
    result_free(&db->result);
    db->sqlstate[0] = '\0';
    liveness_reset(db);
}

CL_VPRINTF(3)
static changelog_status send_statement(session *db, changelog_error *error, const char *format,
                                       va_list arguments)
{
    CL_AUTO(cl_buffer) sql = {0};

    /* The statements of one message are one transaction, unless they begin a longer one. */
    if (!db->replication && PQtransactionStatus(db->connection) == PQTRANS_IDLE)
        session_add_settings(db, "SET LOCAL", &sql);
    text_vformat(&sql, format, arguments);
    forget_statement(db);
    if (!PQsendQuery(db->connection, text_string(&sql)))
        return session_fail(db, NULL, error);
    return CHANGELOG_OK;
}

changelog_status server_send(session *db, changelog_error *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    changelog_status status = send_statement(db, error, format, arguments);
    va_end(arguments);
    return status;
}

static bool is_failure(const PGresult *result)
{
    return result != NULL && PQresultStatus(result) == PGRES_FATAL_ERROR;
}

/* Keeps the first error, or else the last result. Returns whether more results are to come. */
static bool take_result(session *db)
{
    PGresult *next = PQgetResult(db->connection);
    ExecStatusType kind = PQresultStatus(next);

    if (next == NULL)
        return false;
    if (is_failure(db->result)) {
        PQclear(next);
        return true;
    }
    PQclear(db->result);
    db->result = next;
    db->copying = kind == PGRES_COPY_OUT || kind == PGRES_COPY_BOTH;
    /* COPY_IN is what remains of a stream that the server has ended. */
    return !db->copying && kind != PGRES_COPY_IN && !result_ends_session(next);
}

changelog_status server_poll(session *db, PGresult **result, changelog_error *error)
{
    if (PQisBusy(db->connection))
        CL_TRY(liveness_consume(db, error));
    do {
        if (PQisBusy(db->connection))
            return CHANGELOG_AGAIN;
    } while (take_result(db));
    if (is_failure(db->result))
        return session_fail(db, db->result, error);
    if (result != NULL) {
        PQclear(*result);
        *result = db->result;
        db->result = NULL;
    }
    return CHANGELOG_OK;
}

/* Reading only when libpq has no whole message keeps its buffer at the size of one. */
static changelog_status read_copy_data(session *db, cl_span *data, changelog_error *error)
{
    int size = PQgetCopyData(db->connection, &db->row, true);

    if (size == 0) {
        CL_TRY(liveness_consume(db, error));
        size = PQgetCopyData(db->connection, &db->row, true);
    }
    if (size == 0)
        return CHANGELOG_AGAIN;
    if (size > 0) {
        *data = (cl_span){(const uint8_t *)db->row, (size_t)size};
        return CHANGELOG_OK;
    }
    db->copying = false;
    CL_TRY(size == -1 ? server_poll(db, NULL, error) : session_fail(db, NULL, error));
    return CHANGELOG_END;
}

changelog_status server_copy_data(session *db, cl_span *data, changelog_error *error)
{
    PQfreemem(db->row);
    db->row = NULL;
    if (!db->copying)
        CL_TRY(server_poll(db, NULL, error));
    return db->copying ? read_copy_data(db, data, error) : CHANGELOG_END;
}

uint64_t binary_number(const uint8_t *bytes, size_t size)
{
    uint64_t number = 0;

    for (size_t i = 0; i < size; i++)
        number = number << 8 | bytes[i];
    return number;
}

/* The first message begins with the format's header, and the last has only an end marker. */
changelog_status server_copy_row(session *db, cl_span *fields, size_t count, changelog_error *error)
{
    enum { HEADER_SIZE = 19, COUNT_SIZE = 2, LENGTH_SIZE = 4 };
    cl_span row = {0};
    size_t at = 0;

    while (at >= row.size) {
        CL_TRY(server_copy_data(db, &row, error));
        at = COUNT_SIZE + (row.data[0] == 'P' ? HEADER_SIZE : 0);
    }
    for (size_t i = 0; i < count; i++) {
        size_t left = row.size - at;

        if (left < LENGTH_SIZE || binary_number(row.data + at, LENGTH_SIZE) > left - LENGTH_SIZE)
            return cl_refuse(error, "the server sent a malformed row");
        fields[i] =
            (cl_span){row.data + at + LENGTH_SIZE, binary_number(row.data + at, LENGTH_SIZE)};
        at += LENGTH_SIZE + fields[i].size;
    }
    return CHANGELOG_OK;
}

changelog_status server_await_input(const session *db, changelog_error *error)
{
    wait_for_input(PQsocket(db->connection), LIVENESS_POLL_MS);
    return stop_check(error);
}

changelog_status server_await(session *db, PGresult **result, changelog_error *error)
{
    changelog_status status;

    while ((status = server_poll(db, result, error)) == CHANGELOG_AGAIN)
        CL_TRY(server_await_input(db, error));
    return status;
}

changelog_status server_query(session *db, PGresult **result, changelog_error *error,
                              const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    changelog_status status = send_statement(db, error, format, arguments);
    va_end(arguments);
    return status == CHANGELOG_OK ? server_await(db, result, error) : status;
}

changelog_status server_run(session *db, changelog_error *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    changelog_status status = send_statement(db, error, format, arguments);
    va_end(arguments);
    return status == CHANGELOG_OK ? server_await(db, NULL, error) : status;
}

changelog_status server_execute(session *db, const char *sql, const parameters *given,
                                PGresult **result, changelog_error *error)
{
    int *formats = allocated(calloc((size_t)given->count + 1, sizeof(int)));

    for (int i = 0; i < given->count; i++)
        formats[i] = 1;
    forget_statement(db);

    bool sent = PQsendQueryParams(db->connection, sql, given->count, given->types, given->values,
                                  given->sizes, formats, 0);
    free(formats);
    return sent ? server_await(db, result, error) : session_fail(db, NULL, error);
}

void server_copy_in(session *db, cl_span data)
{
    enum { PIECE = 1 << 20 };

    for (size_t at = 0; at < data.size; at += PIECE)
        PQputCopyData(db->connection, (const char *)data.data + at,
                      (int)CL_MIN(PIECE, data.size - at));
}

changelog_status server_copy_end(session *db, changelog_error *error)
{
    forget_statement(db);
    if (PQputCopyEnd(db->connection, NULL) != 1)
        return session_fail(db, NULL, error);
    return server_await(db, NULL, error);
}

changelog_status server_begin(session *db, const char *modes, changelog_error *error)
{
    CL_AUTO(cl_buffer) settings = {0};

    if (PQtransactionStatus(db->connection) == PQTRANS_IDLE)
        return server_run(db, error, "BEGIN %s", modes);
    session_add_settings(db, "SET LOCAL", &settings);
    return server_run(db, error, "COMMIT; BEGIN %s; %s", modes, text_string(&settings));
}

changelog_status server_join_snapshot(session *db, const char *name, changelog_error *error)
{
    CL_TRY(server_begin(db, READ_SNAPSHOT, error));
    return server_run(db, error, "SET TRANSACTION SNAPSHOT '%s'", name);
}

/* The cast is resolved as the statement is parsed, before it puts the safe path back. */
changelog_status server_find_table(session *db, const char *name, uint32_t *id,
                                   changelog_error *error)
{
    CL_AUTO(cl_buffer) literal = sql_literal(name);
    AUTO_RESULT *found = NULL;

    CL_TRY(server_query(db, &found, error,
                        "SET LOCAL search_path TO DEFAULT; "
                        "SELECT %s::pg_catalog.regclass::pg_catalog.oid, "
                        "pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true)",
                        literal.text));
    *id = result_id(found, 0, 0);
    return CHANGELOG_OK;
}

uint64_t result_position(const session *db, const PGresult *result, int row, int column)
{
    return position_of_lsn(db, lsn_from_text(PQgetvalue(result, row, column)));
}

int64_t result_number(const PGresult *result, int row, int column)
{
    const char *text = PQgetvalue(result, row, column);

    return text ? strtoll(text, NULL, 10) : 0;
}

uint32_t result_id(const PGresult *result, int row, int column)
{
    return (uint32_t)result_number(result, row, column);
}

bool result_flag(const PGresult *result, int row, int column)
{
    const char *text = PQgetvalue(result, row, column);

    return text != NULL && text[0] == 't';
}
