#include "server/liveness.h"

#include <inttypes.h>
#include <sys/socket.h>

#include "common/program/wait.h"
#include "report.h"
#include "server/connection.h"
#include "server/query.h"
#include "server/session.h"

/* As parts of the session's patience. */
enum { FIRST_PROBE = 2, LATER_PROBES = 4, SECOND_OPINION = 12 };

typedef enum peer_state {
    PEER_BUSY,    /* it is working, or waiting for something other than this client */
    PEER_UNHEARD, /* it has answered, or was never asked */
    PEER_GONE
} peer_state;

void liveness_reset(PGconn *connection)
{
    session *state = session_of(connection);

    state->heard_ms = clock_ms();
    state->probed_ms = 0;
    state->suspect = false;
}

#define OUR_PROCESSES                                                                              \
    "FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND usename = session_user "              \
    "AND application_name = current_setting('application_name')"

/* Behind a pooler the process is not known, so any of this command's counts. */
static void add_condition(const session *state, cl_buffer *sql)
{
    if (state->pid != 0)
        text_format(sql, "pid = %d AND (backend_start <= '%s') IS NOT FALSE", state->pid,
                    state->seen_at);
    else
        text_add(sql, "backend_type = 'client backend'");
}

/*
 * The command's other connections have most likely fallen silent too, and it closes them next.
 * Their processes would hold slots, snapshots and locks for as long as the proxy holds on.
 */
static void end_processes(PGconn *probe)
{
    cl_buffer conditions = {0};
    problem ignored;

    for (const session *each = session_first(); each != NULL; each = each->next) {
        if (each->pid == 0)
            continue;
        text_add(&conditions, " OR ");
        add_condition(each, &conditions);
    }
    server_run(probe, &ignored, "SELECT pg_terminate_backend(pid) " OUR_PROCESSES " AND (false%s)",
               text_string(&conditions));
    cl_buffer_free(&conditions);
}

static void explain_silence(const session *state, const char *reason)
{
    if (state->probed_ms == 0)
        notice_info("the server has not answered for %" PRId64 " s, so this goes on waiting: %s",
                    (clock_ms() - state->heard_ms) / 1000, reason);
}

static peer_state ask(PGconn *probe, const session *state, const char *condition)
{
    problem failure = {0};
    /* Creating a slot waits for WAL too, and only a stream must answer meanwhile. */
    PGresult *found =
        server_query(probe, &failure,
                     "SELECT coalesce(wait_event IN ('ClientRead', 'ClientWrite') "
                     "  OR (%s AND wait_event LIKE 'WalSender%%'), false), "
                     " coalesce('it waits for ' || wait_event_type || ':' || wait_event, 'it is "
                     "working') " OUR_PROCESSES " AND %s ORDER BY 1",
                     state->streaming ? "true" : "false", condition);
    peer_state result = PEER_BUSY;

    if (found == NULL && failure.sqlstate[0] == '\0')
        result = PEER_GONE;
    else if (found != NULL && (PQntuples(found) == 0 || result_flag(found, 0, 0)))
        result = PEER_UNHEARD;
    else
        explain_silence(state, found ? PQgetvalue(found, 0, 1) : failure.error.message);
    PQclear(found);
    return result;
}

/* An answer may be on its way, so a process that waits for us is given up only the second time. */
static bool probe_finds_life(PGconn *connection, session *state)
{
    problem failure = {0};
    cl_buffer condition = {0};
    bool answers;
    PGconn *probe =
        server_connect_beside(connection, state->patience_ms / LATER_PROBES, &answers, &failure);
    peer_state peer = answers ? PEER_BUSY : PEER_GONE;

    add_condition(state, &condition);
    if (probe != NULL)
        peer = ask(probe, state, text_string(&condition));
    else if (answers)
        explain_silence(state, failure.error.message);

    bool given_up = peer == PEER_UNHEARD && state->suspect;
    if (given_up)
        end_processes(probe);
    state->suspect = peer == PEER_UNHEARD;
    state->probed_ms = clock_ms();
    cl_buffer_free(&condition);
    PQfinish(probe);
    return peer != PEER_GONE && !given_up;
}

static bool probe_is_due(const session *state)
{
    if (state->probed_ms == 0)
        return clock_ms() - state->heard_ms >= state->patience_ms / FIRST_PROBE;
    return clock_ms() - state->probed_ms >=
           state->patience_ms / (state->suspect ? SECOND_OPINION : LATER_PROBES);
}

static bool has_input(PGconn *connection)
{
    return poll(&(struct pollfd){PQsocket(connection), POLLIN, 0}, 1, 0) > 0;
}

bool server_consume(PGconn *connection, problem *failure)
{
    session *state = session_of(connection);

    if (has_input(connection)) {
        liveness_reset(connection);
    } else if (probe_is_due(state) && !(state->may_probe && probe_finds_life(connection, state)) &&
               !stop_requested()) {
        /* Whatever else is tried on this connection now fails at once. */
        shutdown(PQsocket(connection), SHUT_RDWR);
        problem_set(failure, "the server has not answered for %" PRId64 " s",
                    (clock_ms() - state->heard_ms) / 1000);
        failure->transient = true;
        return problem_hint(failure, "Check the network, and any proxy or firewall on the way.");
    }
    return PQconsumeInput(connection) || problem_from_server(failure, connection, NULL);
}
