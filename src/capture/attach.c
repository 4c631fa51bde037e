#include "capture/attach.h"

#include "capture/continuity.h"
#include "capture/reload/staging.h"
#include "capture/succession.h"
#include "common/program/notice.h"
#include "common/program/units.h"

/* The ledger learns of it first, so that a kill cannot leave it with the old tables' traits. */
changelog_status capture_start_over(capture *run, bool copying, changelog_error *error)
{
    capture_state *state = &run->log.state;

    run->book.unsaved |= run->book.surveyed;
    run->book.surveyed = false;
    CL_TRY(ledger_save(&run->book, error));
    CL_TRY(staging_clear(run, error));
    CL_TRY(intake_drop_rows(&run->log, run->path, error));
    state->request[0] = '\0';
    state->reload = copying ? RELOAD_PENDING : RELOAD_NONE;
    state->no_snapshot = !copying;
    return CHANGELOG_OK;
}

/* These change how rows are packed, and not which rows and columns the log holds. */
static bool only_packs(const char *name)
{
    static const char *const names[] = {"compression", "max-frame-size", "repeat-schemas",
                                        "format-version"};

    for (size_t i = 0; i < CL_LENGTH(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

static bool differs(const plugin_options *a, const plugin_options *b, const char *name)
{
    const char *left = plugin_options_get(a, name);
    const char *right = plugin_options_get(b, name);

    return left && right ? strcmp(left, right) != 0 : left != right;
}

static const char *first_difference(const plugin_options *a, const plugin_options *b)
{
    for (size_t i = 0; i < a->count + b->count; i++) {
        const char *name = i < a->count ? a->items[i].name : b->items[i - a->count].name;

        if (!only_packs(name) && differs(a, b, name))
            return name;
    }
    return NULL;
}

static changelog_status refuse_option(const plugin_options *stored, const char *name,
                                      changelog_error *error)
{
    const char *before = plugin_options_get(stored, name);

    if (before != NULL)
        cl_refuse(error, "the log was written with the option %s=%s", name, before);
    else
        cl_refuse(error, "the log was written without the option %s", name);
    return cl_hint(error, "Give the same -o options as before, or add --change-options, which "
                          "reloads every table unless --no-snapshot is given too. To add one "
                          "table, use \"changelog resnapshot\".");
}

/* The plugin judges its options before it reads anything, and nothing lies before position 1. */
static changelog_status try_options(capture *run, session *control, changelog_error *error)
{
    channel from = {run->source, control, .options = &run->options, .address = &run->address};
    source_message message;
    changelog_status status = run->source->peek(&from, run->slot, 1, error);

    while (status == CHANGELOG_OK)
        status = channel_await_next(&from, &message, error);
    channel_release(&from);
    return status == CHANGELOG_END ? CHANGELOG_OK : status;
}

static changelog_status rehearse_copy(capture *run, changelog_error *error)
{
    CL_AUTO(channel) from = {run->source, .options = &run->options};

    CL_TRY(channel_open(&from, &run->address, SERVER_REPLICATION, error));
    CL_TRY(run->source->prepare(&from, error));
    return run->source->rehearse(&from, error);
}

/* pgoutput needs that option, so a move to it needs no other flag. */
static bool only_gains_publications(const capture *run)
{
    CL_AUTO(plugin_options) before = plugin_options_copy(&run->log.state.options);
    const char *names = plugin_options_get(&run->options, "publications");

    if (!capture_changes_plugin(run) || names == NULL ||
        plugin_options_get(&before, "publications") != NULL)
        return false;
    plugin_options_set(&before, "publications", names);
    return first_difference(&before, &run->options) == NULL;
}

/* Until the log holds something, each run may decide anew what it is to hold. */
static changelog_status settle_options(capture *run, session *control, const slot_state *slot,
                                       bool empty, changelog_error *error)
{
    capture_state *state = &run->log.state;
    const char *changed = first_difference(&state->options, &run->options);

    if (changed != NULL && !empty && !run->change_options && !only_gains_publications(run))
        return refuse_option(&state->options, changed, error);
    if (changed != NULL && slot->exists && !slot->lost && !capture_changes_plugin(run))
        CL_TRY(try_options(run, control, error));
    if (changed != NULL || empty) {
        bool unfinished = !empty && capture_state_reloads_all(state);
        bool copying = !run->no_snapshot || unfinished;

        if (copying)
            CL_TRY(rehearse_copy(run, error));
        CL_TRY(capture_start_over(run, copying, error));
    }
    if (differs(&state->options, &run->options, "tables"))
        state->added_tables.size = 0;
    plugin_options_free(&state->options);
    state->options = plugin_options_copy(&run->options);
    return CHANGELOG_OK;
}

static changelog_status check_slot_name(const capture *run, changelog_error *error)
{
    const char *before = run->log.state.slot;

    if (*before == '\0' || strcmp(before, run->slot) == 0 || intake_position(&run->log) == 0)
        return CHANGELOG_OK;
    if (run->accept_gap || run->new_source || capture_changes_plugin(run)) {
        notice_warning("the log leaves slot \"%s\"; if that still exists, drop it", before);
        return CHANGELOG_OK;
    }
    cl_refuse(error, "the log is fed by slot \"%s\", not \"%s\"", before, run->slot);
    return cl_hint(error, "Give --slot %s, or change slots with --accept-gap.", before);
}

static changelog_status check_slot_usable(const capture *run, const slot_state *slot,
                                          changelog_error *error)
{
    static const char another_name[] = "Give --slot another name, and capture will create it.";

    if (slot->exists && !slot->ours)
        return cl_fail(error, CL_ERROR_REFUSED, another_name,
                       "slot \"%s\" exists, but is not a %s slot of this database", run->slot,
                       run->source->plugin);
    if (slot->two_phase)
        return cl_fail(error, CL_ERROR_REFUSED, another_name,
                       "slot \"%s\" exists, but is two-phase, and a log holds only commits",
                       run->slot);
    if (slot->pid == 0)
        return CHANGELOG_OK;
    /* The server takes a moment to notice that this log's previous connection has gone. */
    return cl_fail(error, run->log.state.slot[0] ? CL_ERROR_BUSY : CL_ERROR_REFUSED,
                   "Each log needs a slot of its own. Stop the slot's other consumer, or give "
                   "--slot another name.",
                   "slot \"%s\" is in use by the server process %d", run->slot, slot->pid);
}

static changelog_status start_after_gap(capture *run, session *control, slot_state *slot,
                                        changelog_error *error)
{
    if (slot->lost) {
        CL_TRY(slot_drop(control, run->slot, error));
        *slot = (slot_state){0};
    }
    CL_TRY(capture_start_over(run, true, error));
    run->log.state.slot_start = 0;
    return CHANGELOG_OK;
}

/* A slot's plugin is for good. A kill in here leaves a log that the same command moves again. */
static changelog_status change_plugin(capture *run, session *control, slot_state *slot,
                                      changelog_error *error)
{
    notice_info("going on with the plugin %s, and reloading every table", run->source->plugin);
    slot->lost = slot->exists;
    return start_after_gap(run, control, slot, error);
}

/* The highest position in the WAL that the log's transactions or a staged copy rest on. */
static changelog_status find_extent(capture *run, uint64_t *extent, bool *empty,
                                    changelog_error *error)
{
    CL_AUTO(staging) staged = {0};
    uint64_t last = changelog_writer_position(run->log.writer);

    CL_TRY(staging_list(run, &staged, error));
    /* Capture's own transactions lie a few bytes behind the position that they rest on. */
    *extent = CL_MAX(last - last % 8, run->log.state.slot_start);
    if (staged.count > 0)
        *extent = CL_MAX(*extent, staged.copies[staged.count - 1].lsn);
    *empty = staged.count == 0 && last == 0 && changelog_writer_durable(run->log.writer) == 0;
    return CHANGELOG_OK;
}

static changelog_status store_server(capture *run, const server_identity *server,
                                     const slot_state *slot, changelog_error *error)
{
    capture_state *state = &run->log.state;

    if (slot->exists && state->slot_start == 0) {
        notice_info("using the existing slot \"%s\" from %s", run->slot,
                    lsn_text(slot->confirmed).text);
        state->slot_start = slot->confirmed;
    }
    TEXT_COPY(state->system, server->system);
    TEXT_COPY(state->database, server->database);
    TEXT_COPY(state->slot, run->slot);
    TEXT_COPY(state->plugin, run->source->is_stock ? run->source->plugin : "");
    state->timeline = server->timeline;
    return intake_sync(&run->log, 0, error);
}

void capture_announce_slot(const capture *run)
{
    notice_info("creating slot \"%s\", which waits for running transactions to end", run->slot);
}

changelog_status capture_adopt_slot(capture *run, uint64_t start, changelog_error *error)
{
    run->created_slot = true;
    run->log.state.slot_start = start;
    return intake_sync(&run->log, 0, error);
}

static changelog_status read_slot(capture *run, session *control, slot_state *slot,
                                  changelog_error *error)
{
    CL_TRY(check_slot_name(run, error));
    CL_TRY(slot_read(control, run->slot, run->source->plugin, slot, error));
    if (!slot->ours && strcmp(run->slot, run->log.state.slot) == 0)
        CL_TRY(slot_read(control, run->slot, source_named(run->log.state.plugin)->plugin, slot,
                         error));
    return check_slot_usable(run, slot, error);
}

/* `*continues` is false if the log is to go on with a new source, and so with a new slot. */
static changelog_status check_source(capture *run, session *control, server_identity *server,
                                     slot_state *slot, bool *empty, bool *continues,
                                     changelog_error *error)
{
    const capture_state *state = &run->log.state;
    uint64_t extent = 0;
    uint64_t fork = 0;

    CL_TRY(find_extent(run, &extent, empty, error));

    changelog_status history = check_history(run, control, server, extent, &fork, error);
    bool has_begun = state->new_source && state->slot_start == 0;
    if (history != CHANGELOG_OK && (history != CL_ERROR_REFUSED || !run->new_source))
        return history;
    if (history == CHANGELOG_OK)
        succession_after_failover(run, control, server, fork);
    CL_TRY(read_slot(run, control, slot, error));
    *continues = history == CHANGELOG_OK && !has_begun;
    if (!*continues || run->accept_gap || capture_changes_plugin(run) ||
        check_no_gap(run, slot, error) == CHANGELOG_OK)
        return CHANGELOG_OK;
    *continues = false;
    return run->new_source ? CHANGELOG_OK : error->code;
}

changelog_status capture_attach(capture *run, session *control, server_identity *server,
                                changelog_error *error)
{
    capture_state *state = &run->log.state;
    slot_state slot = {0};
    bool continues = false;
    bool empty = false;

    CL_TRY(check_source(run, control, server, &slot, &empty, &continues, error));
    if (capture_changes_plugin(run) && state->slot[0] != '\0')
        CL_TRY(rehearse_copy(run, error));
    if (!run->as_before) {
        CL_TRY(settle_options(run, control, &slot, empty, error));
        state->repair_off = run->repair_off;
        if (state->whole_rows.size > 0 && run->whole_rows == NULL)
            notice_warning("--whole-rows is no longer given, so the kept rows are removed");
        capture_state_set_whole_rows(state, run->whole_rows);
    }
    if (continues && capture_changes_plugin(run) && state->slot[0] != '\0') {
        CL_TRY(change_plugin(run, control, &slot, error));
    } else if (!continues) {
        CL_TRY(rehearse_copy(run, error));
        CL_TRY(succession_begin(run, control, server, &slot, error));
    } else if (check_no_gap(run, &slot, error) != CHANGELOG_OK) {
        notice_warning("%s; reloading every table", error->message);
        CL_TRY(start_after_gap(run, control, &slot, error));
    }
    CL_TRY(store_server(run, server, &slot, error));
    run->as_before = true;
    return CHANGELOG_OK;
}

changelog_status capture_ensure_slot(capture *run, changelog_error *error)
{
    CL_AUTO(channel) from = {.source = run->source};
    uint64_t start = 0;

    if (run->log.state.slot_start != 0)
        return CHANGELOG_OK;
    CL_TRY(open_checked_channel(run, &from, error));
    capture_announce_slot(run);
    CL_TRY(slot_create(from.db, run->slot, run->source->plugin, &start, error));
    return capture_adopt_slot(run, start, error);
}
