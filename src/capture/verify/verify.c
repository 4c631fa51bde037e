/*
 * The log is replayed into a replica. A temporary slot then gives a snapshot and its position. What
 * the log lacks up to there comes from a temporary copy of the log's slot, so that it does not
 * matter whether capture is running.
 */
#include "capture/verify/verify.h"

#include <inttypes.h>

#include "common/program/notice.h"
#include "common/program/units.h"

static changelog_status want_table(verification *run, const char *name, changelog_error *error)
{
    session *db = run->about.from.db;
    AUTO_RESULT *ids = NULL;
    uint32_t id;

    CL_TRY(server_find_table(db, name, &id, error));
    CL_TRY(server_query(
        db, &ids, error,
        "SELECT coalesce(%s, named)::oid FROM (SELECT %" PRIu32 "::regclass AS named) AS t "
        "LEFT JOIN pg_partition_tree(named) ON isleaf GROUP BY 1",
        run->copy.rules.leaves_are_tables ? "relid" : "pg_partition_root(named)", id));
    for (int i = 0; i < PQntuples(ids); i++)
        id_list_add(&run->copy.wanted, result_id(ids, i, 0));
    return CHANGELOG_OK;
}

static changelog_status apply_change(void *rules, changelog_change change, changelog_error *error)
{
    return effects_apply(rules, change, error);
}

static changelog_status prepare(verification *run, changelog_error *error)
{
    subject *about = &run->about;
    effects *rules = &run->copy.rules;

    CL_TRY(subject_open(about, error));
    CL_TRY(about->from.source->prepare(&about->from, error));
    CL_TRY(replica_open(&run->copy, run->memory, error));
    CL_TRY(effects_watch(rules, plugin_options_get(&about->options, "watch-columns"), error));
    CL_TRY(cl_list_parse(text_string(&about->state.whole_rows), CL_LIST_TABLES, &run->lists,
                         &rules->whole_rows, error));
    rules->leaves_are_tables = !plugin_options_is_on(&about->options, "partition-root");
    for (char **name = run->names; *name != NULL; name++)
        CL_TRY(want_table(run, *name, error));
    run->replay = (change_visit){apply_change, rules, .until = UINT64_MAX};
    return CHANGELOG_OK;
}

static changelog_status copy_slot(verification *run, changelog_error *error)
{
    subject *about = &run->about;
    slot_state slot;

    CL_TRY(subject_read_slot(about, &slot, error));
    if (!slot.ours || slot.lost) {
        notice_warning("slot \"%s\" %s, so changes after the log's end will show as differences",
                       about->slot, slot.lost ? "is invalidated" : "is gone");
        return CHANGELOG_OK;
    }
    if (slot.confirmed > subject_log_end(about))
        notice_warning("slot \"%s\" has moved past the log's end, so the log may have a gap",
                       about->slot);
    /* A temporary slot belongs to one server process, so no pooler may swap that from here on. */
    CL_TRY(server_begin(about->from.db, READ_COMMITTED, error));
    if (slot_copy(about->from.db, about->slot, "changelog_verify", run->slot_copy, error) < 0)
        return cl_prefix(error, "could not make a temporary copy of the slot");
    return CHANGELOG_OK;
}

/* Replays all that is left up to the snapshot's position. */
static changelog_status catch_up(verification *run, changelog_error *error)
{
    subject *about = &run->about;
    change_visit *replay = &run->replay;

    CL_TRY(subject_read_log(about, error));
    if (replay->after > replay->until)
        return cl_fail(error, CL_ERROR_REFUSED, "Connect to the server that capture reads from.",
                       "the log is ahead of this server, whose WAL ends at %s",
                       lsn_text(replay->until).text);
    CL_TRY(changes_of_log(about->path, replay, error));
    if (run->slot_copy[0] == '\0')
        return CHANGELOG_OK;
    /* What the log claims to hold must not be made up for from the slot. */
    replay->after = CL_MAX(replay->after, subject_log_end(about));
    if (!replay->passed && replay->after < replay->until) {
        if (changes_of_slot(&about->from, run->slot_copy, replay, error) != CHANGELOG_OK)
            return cl_prefix(error, "could not read the changes after the log's end");
    }
    return slot_drop(about->from.db, run->slot_copy, error);
}

/* Leaves the replica, and a transaction of the subject's connection, at one position. */
static changelog_status meet(verification *run, changelog_error *error)
{
    channel *from = &run->about.from;
    AUTO_SESSION *holder = NULL;
    AUTO_RESULT *exported = NULL;

    CL_TRY(server_connect(&run->about.address, SERVER_REPLICATION, &holder, error));
    CL_TRY(slot_create(holder, NULL, from->source->plugin, &run->replay.until, error));
    CL_TRY(server_query(holder, &exported, error, "SELECT pg_export_snapshot()"));
    CL_TRY(catch_up(run, error));
    return server_join_snapshot(from->db, PQgetvalue(exported, 0, 0), error);
}

changelog_status verify_log(verification *run, changelog_error *error)
{
    CL_TRY(prepare(run, error));
    if (run->target.read != NULL)
        CL_TRY(verify_seed(run, error));
    /* The bulk of the log is replayed before anything holds back the server's vacuum. */
    CL_TRY(changes_of_log(run->about.path, &run->replay, error));
    CL_TRY(copy_slot(run, error));
    CL_TRY(meet(run, error));
    return verify_tables(run, error);
}

void verification_free(verification *run)
{
    replica_free(&run->copy);
    cl_arena_free(&run->lists);
    cl_arena_free(&run->row);
    changelog_reader_free(run->filtered);
    subject_free(&run->about);
}
