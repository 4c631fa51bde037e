#include "server/session.h"

#include <libpq-events.h>
#include <stdlib.h>

static session *open_sessions;

const session *session_first(void)
{
    return open_sessions;
}

static void forget(session *state)
{
    session **link = &open_sessions;

    while (*link != state)
        link = &(*link)->next;
    *link = state->next;
    free(state);
}

static int on_event(PGEventId event, void *details, void *unused)
{
    (void)unused;
    if (event == PGEVT_CONNDESTROY)
        forget(PQinstanceData(((PGEventConnDestroy *)details)->conn, on_event));
    return true;
}

session *session_of(PGconn *connection)
{
    session *state = PQinstanceData(connection, on_event);

    if (state != NULL)
        return state;
    state = allocated(calloc(1, sizeof(*state)));
    if (!PQregisterEventProc(connection, on_event, "changelog", NULL) ||
        !PQsetInstanceData(connection, on_event, state))
        allocated(NULL);
    state->next = open_sessions;
    open_sessions = state;
    return state;
}

void session_add_settings(PGconn *connection, const char *command, cl_buffer *sql)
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
    if (PQserverVersion(connection) >= 170000)
        text_format(sql, "%s transaction_timeout = 0; ", command);
}
