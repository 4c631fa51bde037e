#include "server/liveness.h"

#include <inttypes.h>

#include "common/program/notice.h"
#include "common/program/wait.h"
#include "server/connection.h"

/* As parts of the session's patience. */
enum { FIRST_PROBE = 2, LATER_PROBES = 4, SECOND_OPINION = 12 };

typedef enum peer_state {
    PEER_BUSY,    /* it is working, or waiting for something other than this client */
    PEER_UNHEARD, /* it has answered, or was never asked */
    PEER_GONE
} peer_state;

void liveness_reset(session *db)
{
    db->heard_ms = clock_ms();
    db->probed_ms = 0;
    db->suspect = false;
}

#define OUR_PROCESSES                                                                              \
    "FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND usename = session_user "              \
    "AND application_name = current_setting('application_name')"

/* Behind a pooler the process is not known, so any of this command's counts. */
static void add_condition(const session *db, cl_buffer *sql)
{
    if (db->pid != 0)
        text_format(sql, "pid = %d AND (backend_start <= '%s') IS NOT FALSE", db->pid, db->seen_at);
    else
        text_add(sql, "backend_type = 'client backend'");
}

/*
 * The command's other connections have most likely fallen silent too, and it closes them next.
 * Their processes would hold slots, snapshots and locks for as long as the proxy holds on.
 */
static void end_processes(session *probe)
{
    CL_AUTO(cl_buffer) conditions = {0};
    changelog_error ignored;

    for (const session *each = session_first(); each != NULL; each = each->next) {
        if (each->pid == 0)
            continue;
        text_add(&conditions, " OR ");
        add_condition(each, &conditions);
    }
    server_run(probe, &ignored, "SELECT pg_terminate_backend(pid) " OUR_PROCESSES " AND (false%s)",
               text_string(&conditions));
}

static void explain_silence(const session *db, const char *reason)
{
    if (db->probed_ms == 0)
        notice_info("the server has not answered for %" PRId64 " s, so this goes on waiting: %s",
                    (clock_ms() - db->heard_ms) / 1000, reason);
}

static peer_state ask(session *probe, const session *db)
{
    CL_AUTO(cl_buffer) condition = {0};
    AUTO_RESULT *found = NULL;
    changelog_error error;

    add_condition(db, &condition);
    /* Creating a slot waits for WAL too, and only a stream must answer meanwhile. */
    server_query(probe, &found, &error,
                 "SELECT coalesce(wait_event IN ('ClientRead', 'ClientWrite') "
                 "  OR (%s AND wait_event LIKE 'WalSender%%'), false), "
                 " coalesce('it waits for ' || wait_event_type || ':' || wait_event || "
                 "  coalesce(', behind process ' || (pg_blocking_pids(pid))[1], ''), "
                 "  'it is working') " OUR_PROCESSES " AND %s ORDER BY 1",
                 db->streaming ? "true" : "false", text_string(&condition));
    if (found == NULL && probe->sqlstate[0] == '\0')
        return PEER_GONE;
    if (found != NULL && (PQntuples(found) == 0 || result_flag(found, 0, 0)))
        return PEER_UNHEARD;
    explain_silence(db, found ? PQgetvalue(found, 0, 1) : error.message);
    return PEER_BUSY;
}

/* An answer may be on its way, so a process that waits for us is given up only the second time. */
static bool probe_finds_life(session *db)
{
    AUTO_SESSION *probe = NULL;
    changelog_error error;
    peer_state peer = PEER_BUSY;

    if (!db->may_probe)
        return false;
    if (server_connect_beside(db, db->patience_ms / LATER_PROBES, &probe, &error) == CHANGELOG_END)
        return false;
    if (probe != NULL)
        peer = ask(probe, db);
    else
        explain_silence(db, error.message);
    if (peer == PEER_UNHEARD && db->suspect) {
        end_processes(probe);
        return false;
    }
    db->suspect = peer == PEER_UNHEARD;
    db->probed_ms = clock_ms();
    return peer != PEER_GONE;
}

static bool probe_is_due(const session *db)
{
    if (db->probed_ms == 0)
        return clock_ms() - db->heard_ms >= db->patience_ms / FIRST_PROBE;
    return clock_ms() - db->probed_ms >=
           db->patience_ms / (db->suspect ? SECOND_OPINION : LATER_PROBES);
}

changelog_status liveness_consume(session *db, changelog_error *error)
{
    if (poll(&(struct pollfd){PQsocket(db->connection), POLLIN, 0}, 1, 0) > 0) {
        liveness_reset(db);
    } else if (probe_is_due(db)) {
        bool alive = probe_finds_life(db);

        CL_TRY(stop_check(error));
        if (!alive) {
            session_cut_off(db);
            return cl_fail(error, CL_ERROR_TRANSIENT,
                           "Check the network, and any proxy or firewall on the way.",
                           "the server has not answered for %" PRId64 " s",
                           (clock_ms() - db->heard_ms) / 1000);
        }
    }
    return PQconsumeInput(db->connection) ? CHANGELOG_OK : session_fail(db, NULL, error);
}
