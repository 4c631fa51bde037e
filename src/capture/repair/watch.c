#include "capture/repair/watch.h"

#include "common/program/wait.h"

enum {
    SHORTEST_PAUSE_MS = 1000,
    LONGEST_PAUSE_MS = 30000,
    PAUSE_PER_PROBING_TIME = 200, /* so that probes take half a per cent of a core */
    PAUSE_PER_LOOKING_TIME = 5
};

void watch_free(watch *eye)
{
    session_close(&eye->db);
    catalog_rows_free(&eye->rows);
    result_free(&eye->probe);
    catalog_free(&eye->last.found);
    for (int i = 0; i < DEFINITION_QUERIES; i++)
        result_free(&eye->last.definitions[i]);
    visibility_free(&eye->last.view);
}

/* All that the log holds on a standby has been replayed there. */
static changelog_status begin_probe(watch *eye, changelog_error *error)
{
    capture *run = eye->run;
    look *last = &eye->last;

    if (eye->db == NULL) {
        CL_TRY(server_connect(&run->address, SERVER_SQL, &eye->db, error));
        CL_TRY(server_check_same(eye->db, eye->server, error));
    }
    visibility_free(&last->view);
    last->view = ledger_visibility(&run->book);
    if (eye->server->standby)
        last->view.through = last->view.own_through;
    last->serial++;
    eye->serves_want = eye->wanted;
    eye->wanted = false;
    eye->began_ms = clock_ms();
    if (eye->probe == NULL || eye->began_ms - eye->read_ms > ANCHOR_LIFE_MS) {
        eye->phase = BEGINNING;
        return server_send(eye->db, error, "BEGIN " READ_SNAPSHOT);
    }
    eye->phase = PROBING;
    return catalog_send_probe(eye->db, result_id(eye->probe, 0, PROBE_ANCHOR), error);
}

static void take_probe(watch *eye, const PGresult *probe)
{
    int64_t pause_ms = PAUSE_PER_PROBING_TIME * result_number(probe, 0, PROBE_MICROS) / 1000;

    visibility_set_xids(&eye->last.view, PQgetvalue(probe, 0, PROBE_SNAPSHOT));
    eye->last.micros = result_number(probe, 0, PROBE_CLOCK);
    ledger_settle(&eye->run->book, &eye->last.view);
    eye->next_ms = clock_ms() + CL_MIN(CL_MAX(pause_ms, SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS);
}

static changelog_status finish_look(watch *eye, changelog_error *error)
{
    int64_t now = clock_ms();

    CL_TRY(server_present_position(eye->db, eye->server, &eye->last.position, error));
    eye->soonest_ms =
        now + CL_MIN(PAUSE_PER_LOOKING_TIME * (now - eye->began_ms), LONGEST_PAUSE_MS);
    eye->next_ms = CL_MAX(eye->next_ms, eye->soonest_ms);
    eye->phase = RESTING;
    eye->ready = true;
    eye->failure.code = CHANGELOG_OK;
    return CHANGELOG_OK;
}

static changelog_status after_probe(watch *eye, const PGresult *probe, changelog_error *error)
{
    take_probe(eye, probe);
    if (strcmp(PQgetvalue(probe, 0, PROBE_SIGNATURE), PQgetvalue(eye->probe, 0, PROBE_SIGNATURE)) !=
        0) {
        eye->phase = BEGINNING;
        return server_send(eye->db, error, "BEGIN " READ_SNAPSHOT);
    }
    eye->phase = RESTING;
    return eye->serves_want ? finish_look(eye, error) : CHANGELOG_OK;
}

static changelog_status build_catalog(watch *eye, changelog_error *error)
{
    CL_AUTO(plugin_options) options = capture_state_options(&eye->run->log.state);
    changelog_status status =
        catalog_build(&eye->last.found, &eye->rows, &options, eye->run->source->is_stock, error);

    for (size_t i = 0;
         status == CHANGELOG_OK && eye->run->log.rows != NULL && i < eye->last.found.count; i++)
        whole_rows_mark(eye->run->log.rows, &eye->last.found.tables[i].shape);
    catalog_rows_free(&eye->rows);
    eye->read_ms = clock_ms();
    return status == CHANGELOG_OK ? finish_look(eye, error) : status;
}

static changelog_status take_answer(watch *eye, changelog_error *error)
{
    AUTO_RESULT *answer = NULL;

    switch (eye->phase) {
    case PROBING:
        CL_TRY(server_poll(eye->db, &answer, error));
        return after_probe(eye, answer, error);
    case BEGINNING:
        CL_TRY(server_poll(eye->db, NULL, error));
        eye->phase = ANCHORING;
        return catalog_send_probe(eye->db, 0, error);
    case ANCHORING:
        CL_TRY(server_poll(eye->db, &eye->probe, error));
        take_probe(eye, eye->probe);
        eye->phase = READING;
        eye->query = 0;
        return catalog_send(eye->db, RELATIONS, error);
    case READING:
        CL_TRY(server_poll(eye->db, &eye->rows.of[eye->query], error));
        if (++eye->query < CATALOG_QUERIES)
            return catalog_send(eye->db, (catalog_query)eye->query, error);
        eye->phase = DEFINING;
        eye->query = 0;
        return definitions_send(eye->db, TYPE_DEFINITIONS, error);
    case DEFINING:
        CL_TRY(server_poll(eye->db, &eye->last.definitions[eye->query], error));
        if (++eye->query < DEFINITION_QUERIES)
            return definitions_send(eye->db, (definition_query)eye->query, error);
        eye->phase = ENDING;
        return server_send(eye->db, error, "COMMIT");
    default:
        CL_TRY(server_poll(eye->db, NULL, error));
        return build_catalog(eye, error);
    }
}

void watch_forget(watch *eye)
{
    result_free(&eye->probe);
}

static changelog_status fail(watch *eye, changelog_error *error)
{
    session_close(&eye->db);
    watch_forget(eye);
    eye->phase = RESTING;
    eye->ready = false;
    eye->wanted = true;
    if (error->code == CL_ERROR_BUSY)
        return CHANGELOG_OK;
    eye->soonest_ms = eye->next_ms = clock_ms() + SHORTEST_PAUSE_MS;
    cl_prefix(error, "could not look at the catalogs");
    eye->failure = *error;
    return error->code;
}

changelog_status watch_step(watch *eye, wakeup *wake, changelog_error *error)
{
    int64_t due_ms = eye->wanted ? eye->soonest_ms : eye->next_ms;

    if (eye->ready)
        return CHANGELOG_AGAIN;
    /* A single run looks only when it needs to, and then has nothing else to spend its time on. */
    if (eye->run->once)
        due_ms = eye->wanted ? 0 : INT64_MAX;
    if (eye->phase == RESTING && clock_ms() < due_ms)
        return wake_after(wake, due_ms - clock_ms());

    changelog_status status =
        eye->phase == RESTING ? begin_probe(eye, error) : take_answer(eye, error);
    if (status == CHANGELOG_AGAIN)
        return wake_on_input(wake, eye->db);
    return status == CHANGELOG_OK ? status : fail(eye, error);
}

static changelog_status step_until_ready(void *self, wakeup *wake, changelog_error *error)
{
    watch *eye = self;

    return eye->ready ? CHANGELOG_END : watch_step(eye, wake, error);
}

changelog_status watch_look_now(watch *eye, changelog_error *error)
{
    eye->wanted = true;
    CL_TRY(loop_run(&(activity){step_until_ready, eye}, 1, error));
    eye->ready = false;
    eye->wanted = true;
    return CHANGELOG_OK;
}
