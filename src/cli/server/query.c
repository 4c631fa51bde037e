#include "server/query.h"

#include <stdlib.h>

#include "server/wait.h"

void server_cancel(PGconn *connection)
{
    PGcancel *request =
        PQtransactionStatus(connection) == PQTRANS_ACTIVE ? PQgetCancel(connection) : NULL;
    char ignored[256];

    if (request == NULL)
        return;
    PQcancel(request, ignored, sizeof(ignored));
    PQfreeCancel(request);
}

bool server_receive(PGconn *connection, problem *failure)
{
    wait_for_input(PQsocket(connection), -1);
    if (stop_requested()) {
        server_cancel(connection);
        return problem_set(failure, "stopped by a signal");
    }
    return PQconsumeInput(connection) || problem_from_server(failure, connection, NULL);
}

static bool wait_for_result(PGconn *connection, problem *failure)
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

    while (wait_for_result(connection, failure)) {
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

PRINTF_LIKE(3, 0)
static PGresult *query(PGconn *connection, problem *failure, const char *format, va_list arguments)
{
    buffer sql = {0};

    buffer_vformat(&sql, format, arguments);
    bool sent = PQsendQuery(connection, buffer_string(&sql));
    buffer_free(&sql);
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

static void add_quoted(buffer *sql, const char *text, char quote, const char *doubled)
{
    buffer_add_char(sql, quote);
    for (; *text != '\0'; text++) {
        if (strchr(doubled, *text) != NULL)
            buffer_add_char(sql, *text);
        buffer_add_char(sql, *text);
    }
    buffer_add_char(sql, quote);
}

/* The form with E means the same whatever standard_conforming_strings is. */
void sql_add_literal(buffer *sql, const char *text)
{
    buffer_add_char(sql, 'E');
    add_quoted(sql, text, '\'', "'\\");
}

void sql_add_name(buffer *sql, const char *name)
{
    add_quoted(sql, name, '"', "\"");
}

uint64_t lsn_from_text(const char *text)
{
    char *slash = NULL;
    uint64_t high = text ? strtoul(text, &slash, 16) : 0;

    return slash != NULL && *slash == '/' ? high << 32 | strtoul(slash + 1, NULL, 16) : 0;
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
