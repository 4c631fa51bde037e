/* Statements, and the values that come out of them. */
#ifndef SERVER_QUERY_H
#define SERVER_QUERY_H

#include "server/session.h"
#include "server/sql_text.h"

void result_free(PGresult **result);
#define AUTO_RESULT __attribute__((cleanup(result_free))) PGresult

/* These wait for the server, and give CL_ERROR_STOPPED if a stop is requested meanwhile. */
changelog_status server_run(session *db, changelog_error *error, const char *format, ...)
    CL_PRINTF(3);
/* Replaces `*result`, which is NULL or an earlier result, with that of the last statement. */
changelog_status server_query(session *db, PGresult **result, changelog_error *error,
                              const char *format, ...) CL_PRINTF(4);

/* Values in their binary form, each with the OID of its type. */
typedef struct parameters {
    int count;
    Oid *types;
    const char **values;
    int *sizes;
} parameters;

/* One statement, inside a transaction. */
changelog_status server_execute(session *db, const char *sql, const parameters *given,
                                PGresult **result, changelog_error *error);
/* After a COPY FROM STDIN has been run, sends a part of its data. A failure shows at the end. */
void server_copy_in(session *db, cl_span data);
changelog_status server_copy_end(session *db, changelog_error *error);

#define READ_COMMITTED "ISOLATION LEVEL READ COMMITTED"
#define READ_SNAPSHOT "ISOLATION LEVEL REPEATABLE READ READ ONLY"

/*
 * Ends any open transaction and begins one, in one message. So a pooler keeps the connection on one
 * server process from the first call on, and discards that process when the client leaves.
 */
changelog_status server_begin(session *db, const char *modes, changelog_error *error);
/* Begins a transaction under a snapshot that another has exported. */
changelog_status server_join_snapshot(session *db, const char *name, changelog_error *error);
/* Looks a table up as SQL would, in the role's own search path. */
changelog_status server_find_table(session *db, const char *name, uint32_t *id,
                                   changelog_error *error);

/*
 * For a statement that may take long. After server_send, the three functions below it never wait:
 * they give CHANGELOG_AGAIN until the socket has had more input, and must be called again within
 * LIVENESS_POLL_MS.
 */
changelog_status server_send(session *db, changelog_error *error, const char *format, ...)
    CL_PRINTF(3);
/* Replaces `*result`, unless `result` is NULL, when the statement has ended or begun to copy. */
changelog_status server_poll(session *db, PGresult **result, changelog_error *error);
/* The next message of a COPY, valid until the next call, or CHANGELOG_END after the last. */
changelog_status server_copy_data(session *db, cl_span *data, changelog_error *error);
/* The same for COPY TO STDOUT (FORMAT binary), with each row cut into `count` fields. */
changelog_status server_copy_row(session *db, cl_span *fields, size_t count,
                                 changelog_error *error);

/* For callers that have nothing else to do: wait for more input, or for the whole statement. */
changelog_status server_await_input(const session *db, changelog_error *error);
changelog_status server_await(session *db, PGresult **result, changelog_error *error);

/* Between the server's LSNs and a log's positions. In both, 0 stands for none. */
static inline uint64_t position_of_lsn(const session *db, uint64_t lsn)
{
    return lsn ? lsn + db->shift : 0;
}

static inline uint64_t lsn_of_position(const session *db, uint64_t position)
{
    return position > db->shift ? position - db->shift : 0;
}

/* NULL gives 0 or false. */
uint64_t result_position(const session *db, const PGresult *result, int row, int column);
int64_t result_number(const PGresult *result, int row, int column);
uint32_t result_id(const PGresult *result, int row, int column);
bool result_flag(const PGresult *result, int row, int column);
/* An integer of up to 8 bytes, in the byte order of the protocol. */
uint64_t binary_number(const uint8_t *bytes, size_t size);

#endif
