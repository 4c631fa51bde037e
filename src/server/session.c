#include "server/session.h"

#include "common/program/wait.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CANCEL_PATIENCE_S = 5, EXIT_PATIENCE_MS = 2000 };

#define OBJECT_IN_USE "55006"

static session *open_sessions;

session *session_new(PGconn *connection)
{
    session *db = allocated(malloc(sizeof(*db)));

    *db = (session){.connection = allocated(connection), .next = open_sessions};
    open_sessions = db;
    return db;
}

const session *session_first(void)
{
    return open_sessions;
}

void session_cut_off(session *db)
{
    shutdown(PQsocket(db->connection), SHUT_RDWR);
    db->cut_off = true;
}

/* PQcancel has no timeout and ignores signals, so it runs in a process that an alarm ends. */
void session_cancel(const session *db)
{
    char ignored[256];

    if (PQtransactionStatus(db->connection) != PQTRANS_ACTIVE || db->streaming || db->cut_off)
        return;

    pid_t child = fork();
    if (child == 0) {
        alarm(CANCEL_PATIENCE_S);
        PQcancel(PQgetCancel(db->connection), ignored, sizeof(ignored));
        _exit(EXIT_SUCCESS);
    }
    if (child > 0)
        waitpid(child, NULL, 0);
}

void session_close(session **db)
{
    session **link = &open_sessions;
    session *closing = *db;

    if (closing == NULL)
        return;
    while (*link != closing)
        link = &(*link)->next;
    *link = closing->next;
    session_cancel(closing);
    PQclear(closing->result);
    PQfreemem(closing->row);
    PQfinish(closing->connection);
    free(closing);
    *db = NULL;
}

/* The server's process keeps its end of the socket open until it has let go of all it held. */
void session_close_and_wait(session **db)
{
    int socket = *db != NULL ? fcntl(PQsocket((*db)->connection), F_DUPFD_CLOEXEC, 0) : -1;

    session_close(db);
    if (socket < 0)
        return;
    wait_for_input(socket, EXIT_PATIENCE_MS);
    close(socket);
}

void session_add_settings(const session *db, const char *command, cl_buffer *sql)
{
    static const char *const settings[] = {
        /* No other role's function, operator or table can stand in for the server's own. */
        "search_path = pg_catalog, pg_temp",
        "statement_timeout = 0",
        "lock_timeout = 0",
        "idle_in_transaction_session_timeout = 0",
        /* The standby that a commit would wait for may be capture itself. */
        "synchronous_commit = local",
        /* The server lets go of the slot and the locks of a client that has vanished. */
        "tcp_keepalives_idle = 30",
        "tcp_keepalives_interval = 10",
        "tcp_keepalives_count = 3",
    };

    for (size_t i = 0; i < CL_LENGTH(settings); i++)
        text_format(sql, "%s %s; ", command, settings[i]);
    if (PQserverVersion(db->connection) >= 170000)
        text_format(sql, "%s transaction_timeout = 0; ", command);
}

/* libpq spreads its messages over indented lines. */
static void join_lines(char *text)
{
    char *out = text;

    for (const char *in = text; *in != '\0'; in++) {
        if (*in != '\n') {
            *out++ = *in;
            continue;
        }
        while (isspace((unsigned char)in[1]))
            in++;
        if (in[1] != '\0')
            *out++ = ' ';
    }
    *out = '\0';
}

static changelog_status status_for(const char *sqlstate)
{
    /* A connection, a rollback, a passing shortage, a busy lock, or an operator's intervention. */
    static const char *const transient[] = {"08",  "40",  "53000", "531",
                                            "532", "533", "55P03", "57"};

    for (size_t i = 0; i < CL_LENGTH(transient); i++)
        if (strncmp(sqlstate, transient[i], strlen(transient[i])) == 0)
            return CL_ERROR_TRANSIENT;
    return strcmp(sqlstate, OBJECT_IN_USE) == 0 ? CL_ERROR_BUSY : CL_ERROR_REFUSED;
}

bool result_ends_session(const PGresult *result)
{
    const char *severity = PQresultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED);

    return severity != NULL && strcmp(severity, "ERROR") != 0;
}

changelog_status session_fail(session *db, const PGresult *result, changelog_error *error)
{
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *detail = PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL);
    const char *libpq = PQerrorMessage(db->connection);

    if (sqlstate == NULL)
        cl_fail_transient(error, "%s", *libpq ? libpq : "the server ended the connection");
    else
        cl_fail(error, CL_ERROR_TRANSIENT, PQresultErrorField(result, PG_DIAG_MESSAGE_HINT),
                "%s%s%s", PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY), detail ? ". " : "",
                detail ? detail : "");
    join_lines(error->message);
    if (sqlstate == NULL || result_ends_session(result))
        return CL_ERROR_TRANSIENT;
    TEXT_COPY(db->sqlstate, sqlstate);
    return cl_recode(error, status_for(sqlstate));
}
