#include "capture/pgoutput/inquiry.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>

#include "common/program/wait.h"

enum { PATIENCE_MS = 1000, PAUSE_MS = 10 };

changelog_status inquiry_connect(inquiry *ask, changelog_error *error)
{
    if (ask->db != NULL)
        return CHANGELOG_OK;
    CL_TRY(server_connect(ask->address, SERVER_SQL, &ask->db, error));
    return ask->server.system[0] ? server_check_same(ask->db, &ask->server, error) : CHANGELOG_OK;
}

static changelog_status take_probe(inquiry *ask, uint32_t anchor, PGresult **probe,
                                   changelog_error *error)
{
    CL_TRY(catalog_send_probe(ask->db, anchor, error));
    CL_TRY(server_await(ask->db, probe, error));
    visibility_set_xids(&ask->view, PQgetvalue(*probe, 0, PROBE_SNAPSHOT));
    return CHANGELOG_OK;
}

changelog_status inquiry_refresh(inquiry *ask, changelog_error *error)
{
    AUTO_RESULT *probe = NULL;

    CL_TRY(inquiry_connect(ask, error));
    if (ask->probe != NULL && clock_ms() - ask->read_ms < ANCHOR_LIFE_MS) {
        CL_TRY(take_probe(ask, result_id(ask->probe, 0, PROBE_ANCHOR), &probe, error));
        if (strcmp(PQgetvalue(probe, 0, PROBE_SIGNATURE),
                   PQgetvalue(ask->probe, 0, PROBE_SIGNATURE)) == 0)
            return CHANGELOG_OK;
    }
    CL_TRY(server_begin(ask->db, READ_SNAPSHOT, error));
    CL_TRY(take_probe(ask, 0, &ask->probe, error));
    CL_TRY(catalog_read(ask->db, &ask->rows, error));
    CL_TRY(server_run(ask->db, error, "COMMIT"));
    ask->read_ms = clock_ms();
    return reading_open(&ask->catalog, &ask->rows, ask->options, true, error);
}

static changelog_status find_exclusive_lock(inquiry *ask, uint32_t table, bool *locked,
                                            changelog_error *error)
{
    AUTO_RESULT *found = NULL;

    CL_TRY(server_query(ask->db, &found, error,
                        "SELECT FROM pg_locks WHERE relation = '%" PRIu32
                        "' AND mode = 'AccessExclusiveLock' AND granted",
                        table));
    *locked = PQntuples(found) > 0;
    return CHANGELOG_OK;
}

/* A standby's snapshot has no xids, and it has replayed whatever it has sent. */
changelog_status inquiry_reach(inquiry *ask, commit_mark txn, uint32_t table,
                               changelog_error *error)
{
    int64_t deadline_ms = clock_ms() + PATIENCE_MS;
    bool locked = true;

    if (ask->probe != NULL && visibility_includes(&ask->view, txn))
        return CHANGELOG_OK;
    for (;;) {
        CL_TRY(inquiry_refresh(ask, error));
        if (ask->view.xmax == 0)
            ask->view.through = txn.position;
        if (!locked || visibility_includes(&ask->view, txn))
            return CHANGELOG_OK;
        if (clock_ms() > deadline_ms)
            return CHANGELOG_END;
        CL_TRY(find_exclusive_lock(ask, table, &locked, error));
        wait_for(NULL, 0, locked ? PAUSE_MS : 0);
    }
}

void inquiry_free(inquiry *ask)
{
    session_close(&ask->db);
    reading_free(&ask->catalog);
    catalog_rows_free(&ask->rows);
    result_free(&ask->probe);
    visibility_free(&ask->view);
    tdestroy(ask->characters, free);
}
