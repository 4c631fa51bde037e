#include "capture/continuity.h"

#include "common/program/units.h"

#define OTHER_HISTORY_HINT                                                                         \
    "The log may hold changes that this server has lost. Connect to the server that has them, or " \
    "run capture once with --new-source to reload every table from this one."

changelog_status check_identity(const capture_state *state, const char *path,
                                const server_identity *server, changelog_error *error)
{
    if (state->system[0] != '\0' && strcmp(state->system, server->system) != 0)
        return cl_fail(error, CL_ERROR_REFUSED,
                       "Connect to the log's cluster. After pg_upgrade, a restore or a move, "
                       "run capture once with --new-source.",
                       "the log \"%s\" is of another cluster: its system identifier is %s, and the "
                       "server's is %s",
                       path, state->system, server->system);
    if (state->database[0] != '\0' && strcmp(state->database, server->database) != 0)
        return cl_fail(
            error, CL_ERROR_REFUSED,
            "Connect to the log's database. If this one has taken its place, run capture "
            "once with --new-source.",
            "the log \"%s\" is of database \"%s\", not \"%s\"", path, state->database,
            server->database);
    return CHANGELOG_OK;
}

static changelog_status check_timeline(session *db, const server_identity *server,
                                       uint32_t timeline, uint64_t position, uint64_t *fork,
                                       changelog_error *error)
{
    if (timeline == 0 || timeline == server->timeline)
        return CHANGELOG_OK;
    CL_TRY(server_timeline_end(db, server, timeline, fork, error));

    uint64_t end = *fork;
    if (end >= position)
        return CHANGELOG_OK;
    if (end == 0)
        return cl_fail(error, CL_ERROR_REFUSED, OTHER_HISTORY_HINT,
                       "the log is of timeline %u, which is not in the history of the server's "
                       "timeline %u",
                       timeline, server->timeline);
    return cl_fail(error, CL_ERROR_REFUSED, OTHER_HISTORY_HINT,
                   "the log reaches %s on timeline %u, but the server left that timeline at %s",
                   lsn_text(position).text, timeline, lsn_text(end).text);
}

changelog_status check_history(const capture *run, session *db, const server_identity *server,
                               uint64_t needed, uint64_t *fork, changelog_error *error)
{
    uint64_t position = CL_MAX(needed, intake_position(&run->log));

    *fork = UINT64_MAX;
    if (position == 0)
        return CHANGELOG_OK;
    CL_TRY(check_identity(&run->log.state, run->path, server, error));
    CL_TRY(check_timeline(db, server, run->log.state.timeline, needed, fork, error));
    position = CL_MIN(position, *fork);
    if (position <= server->flushed)
        return CHANGELOG_OK;
    /* A standby may yet catch up. */
    return cl_fail(error, server->standby ? CL_ERROR_TRANSIENT : CL_ERROR_REFUSED,
                   OTHER_HISTORY_HINT, "the log reaches %s, but the server's WAL ends at %s",
                   lsn_text(position).text, lsn_text(server->flushed).text);
}

changelog_status open_checked_channel(capture *run, channel *from, changelog_error *error)
{
    const capture_state *state = &run->log.state;
    server_identity server;

    CL_TRY(channel_open(from, &run->address, SERVER_REPLICATION, error));
    CL_TRY(server_identify(from->db, &server, error));
    if (strcmp(server.system, state->system) == 0 &&
        strcmp(server.database, state->database) == 0 && server.timeline == state->timeline)
        return CHANGELOG_OK;
    return cl_fail_transient(error, "a second connection led to another server or timeline");
}

changelog_status check_no_gap(const capture *run, const slot_state *slot, changelog_error *error)
{
    uint64_t position = intake_position(&run->log);

    if (slot->lost)
        cl_refuse(error, "the server has invalidated slot \"%s\", so its changes after %s are lost",
                  run->slot, lsn_text(position ? position : slot->confirmed).text);
    else if (position == 0 || (slot->exists && slot->confirmed <= position))
        return CHANGELOG_OK;
    else if (!slot->exists)
        cl_refuse(error, "slot \"%s\" does not exist, so the changes after %s are lost", run->slot,
                  lsn_text(position).text);
    else
        cl_refuse(error,
                  "slot \"%s\" has moved to %s, past the end of the log at %s, so the changes "
                  "between are lost",
                  run->slot, lsn_text(slot->confirmed).text, lsn_text(position).text);
    return cl_hint(error, "Run capture once with --accept-gap to reload every table into this log "
                          "and go on from there. Consumers then have the right rows, but not the "
                          "history in the gap.");
}

changelog_status check_slot_unmoved(const capture *run, session *db, changelog_error *error)
{
    slot_state slot;

    CL_TRY(slot_read(db, run->slot, run->source->plugin, &slot, error));
    return check_no_gap(run, &slot, error);
}
