/* Statements, and the values that go into and come out of them. A requested stop cancels one. */
#ifndef CLI_SERVER_QUERY_H
#define CLI_SERVER_QUERY_H

#include "server/problem.h"

#define LSN_FORMAT "%X/%X"
#define LSN_PARTS(lsn) (unsigned)((uint64_t)(lsn) >> 32), (unsigned)(lsn)

/* The last statement's result, to be freed with PQclear; NULL on failure. */
PGresult *server_query(PGconn *connection, problem *failure, const char *format, ...)
    PRINTF_LIKE(3, 4);
bool server_run(PGconn *connection, problem *failure, const char *format, ...) PRINTF_LIKE(3, 4);
/* For a COPY that server_run has begun: waits for more input, and takes the result at its end. */
bool server_receive(PGconn *connection, problem *failure);
bool server_finish(PGconn *connection, problem *failure);
/* Ends a statement that is running, so that the server does not go on with it alone. */
void server_cancel(PGconn *connection);

/* Appends text as an SQL string or name. Text that is not valid in the encoding fails later. */
void sql_add_literal(buffer *sql, const char *text);
void sql_add_name(buffer *sql, const char *name);

/* NULL gives 0 or false. */
uint64_t result_lsn(const PGresult *result, int row, int column);
int64_t result_number(const PGresult *result, int row, int column);
bool result_flag(const PGresult *result, int row, int column);

/* 0 for NULL and for anything that is no LSN. */
uint64_t lsn_from_text(const char *text);

#endif
