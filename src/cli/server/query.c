#include "server/query.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/program/wait.h"
#include "server/liveness.h"
#include "server/session.h"

enum { CANCEL_PATIENCE_S = 5 };

/* PQcancel has no timeout and ignores signals, so it runs in a process that an alarm ends. */
void server_cancel(PGconn *connection)
{
    PGcancel *request =
        PQtransactionStatus(connection) == PQTRANS_ACTIVE ? PQgetCancel(connection) : NULL;
    char ignored[256];

    if (request == NULL)
        return;

    pid_t child = fork();
    if (child == 0) {
        alarm(CANCEL_PATIENCE_S);
        PQcancel(request, ignored, sizeof(ignored));
        _exit(EXIT_SUCCESS);
    }
    if (child > 0)
        waitpid(child, NULL, 0);
    PQfreeCancel(request);
}

bool server_receive(PGconn *connection, problem *failure)
{
    wait_for_input(PQsocket(connection), LIVENESS_POLL_MS);
    if (stop_requested()) {
        server_cancel(connection);
        return problem_set(failure, "stopped by a signal");
    }
    return server_consume(connection, failure);
}

bool server_await_result(PGconn *connection, problem *failure)
{
    while (PQisBusy(connection))
        if (!server_receive(connection, failure))
            return false;
    return true;
}

static PGresult *collect(PGconn *connection, problem *failure)
{
    PGresult *last = NULL;
    bool failed = false;

    while (server_await_result(connection, failure)) {
        PGresult *next = PQgetResult(connection);

        if (next == NULL && !failed)
            return last;
        if (next == NULL)
            break;
        PQclear(last);
        last = next;
        if (PQresultStatus(last) == PGRES_COPY_BOTH || PQresultStatus(last) == PGRES_COPY_OUT)
            return last;
        if (PQresultStatus(last) == PGRES_FATAL_ERROR && !failed)
            failed = !problem_from_server(failure, connection, last);
    }
    PQclear(last);
    return NULL;
}

bool server_finish(PGconn *connection, problem *failure)
{
    PGresult *result = collect(connection, failure);

    bool succeeded = result != NULL;
    PQclear(result);
    return succeeded;
}

CL_VPRINTF(3)
static PGresult *query(PGconn *connection, problem *failure, const char *format, va_list arguments)
{
    cl_buffer sql = {0};

    /* The statements of one message are one transaction, unless they begin a longer one. */
    if (!session_of(connection)->replication && PQtransactionStatus(connection) == PQTRANS_IDLE)
        session_add_settings(connection, "SET LOCAL", &sql);
    text_vformat(&sql, format, arguments);
    liveness_reset(connection);
    bool sent = PQsendQuery(connection, text_string(&sql));
    cl_buffer_free(&sql);
    if (sent)
        return collect(connection, failure);
    problem_from_server(failure, connection, NULL);
    return NULL;
}

PGresult *server_query(PGconn *connection, problem *failure, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    PGresult *result = query(connection, failure, format, arguments);
    va_end(arguments);
    return result;
}

bool server_run(PGconn *connection, problem *failure, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    PGresult *result = query(connection, failure, format, arguments);
    va_end(arguments);

    bool succeeded = result != NULL;
    PQclear(result);
    return succeeded;
}

bool server_begin(PGconn *connection, const char *modes, problem *failure)
{
    cl_buffer sql = {0};

    if (PQtransactionStatus(connection) == PQTRANS_IDLE)
        return server_run(connection, failure, "BEGIN %s", modes);
    session_add_settings(connection, "SET LOCAL", &sql);

    bool begun = server_run(connection, failure, "COMMIT; BEGIN %s; %s", modes, text_string(&sql));
    cl_buffer_free(&sql);
    return begun;
}

bool server_send_for_rows(PGconn *connection, const char *sql, problem *failure)
{
    liveness_reset(connection);
    return (PQsendQueryParams(connection, sql, 0, NULL, NULL, NULL, NULL, 1) &&
            PQsetSingleRowMode(connection)) ||
           problem_from_server(failure, connection, NULL);
}

/* The cast is resolved as the statement is parsed, before it puts the safe path back. */
bool server_find_table(PGconn *connection, const char *name, uint32_t *id, problem *failure)
{
    cl_buffer literal = {0};

    sql_add_literal(&literal, name);
    PGresult *found =
        server_query(connection, failure,
                     "SET LOCAL search_path TO DEFAULT; "
                     "SELECT %s::pg_catalog.regclass::pg_catalog.oid, "
                     "pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true)",
                     text_string(&literal));
    cl_buffer_free(&literal);
    if (found == NULL)
        return false;
    *id = (uint32_t)result_number(found, 0, 0);
    PQclear(found);
    return true;
}

uint64_t result_lsn(const PGresult *result, int row, int column)
{
    return lsn_from_text(PQgetvalue(result, row, column));
}

int64_t result_number(const PGresult *result, int row, int column)
{
    const char *text = PQgetvalue(result, row, column);

    return text ? strtoll(text, NULL, 10) : 0;
}

bool result_flag(const PGresult *result, int row, int column)
{
    const char *text = PQgetvalue(result, row, column);

    return text != NULL && text[0] == 't';
}
