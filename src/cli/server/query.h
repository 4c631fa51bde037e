/* Statements, and the values that go into and come out of them. A requested stop cancels one. */
#ifndef CLI_SERVER_QUERY_H
#define CLI_SERVER_QUERY_H

#include "server/problem.h"
#include "server/sql_text.h"

/* The last statement's result, to be freed with PQclear; NULL on failure. */
PGresult *server_query(PGconn *connection, problem *failure, const char *format, ...) CL_PRINTF(3);
bool server_run(PGconn *connection, problem *failure, const char *format, ...) CL_PRINTF(3);

#define READ_COMMITTED "ISOLATION LEVEL READ COMMITTED"
#define READ_SNAPSHOT "ISOLATION LEVEL REPEATABLE READ READ ONLY"

/*
 * Ends any open transaction and begins one, in one message. So a pooler keeps the connection on one
 * server process from the first call on, and discards that process when the client leaves.
 */
bool server_begin(PGconn *connection, const char *modes, problem *failure);

/* Inside a transaction, sends a query whose rows come one by one and in binary. */
bool server_send_for_rows(PGconn *connection, const char *sql, problem *failure);
/* Waits until PQgetResult would not. */
bool server_await_result(PGconn *connection, problem *failure);

/* Looks a table up as SQL would, in the role's own search path. */
bool server_find_table(PGconn *connection, const char *name, uint32_t *id, problem *failure);

/* For a COPY that server_run has begun: waits for more input, and takes the result at its end. */
bool server_receive(PGconn *connection, problem *failure);
bool server_finish(PGconn *connection, problem *failure);
/* Ends a statement that is running, so that the server does not go on with it alone. */
void server_cancel(PGconn *connection);

/* NULL gives 0 or false. */
uint64_t result_lsn(const PGresult *result, int row, int column);
int64_t result_number(const PGresult *result, int row, int column);
bool result_flag(const PGresult *result, int row, int column);

#endif
