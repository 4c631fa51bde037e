#include "capture/state.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/program/random.h"
#include "common/program/units.h"

enum {
    SYSTEM,
    DATABASE,
    TIMELINE,
    SLOT,
    SLOT_START,
    OPTIONS,
    ADDED_TABLES,
    NO_SNAPSHOT,
    SNAPSHOT,
    REQUEST,
    TAKEN,
    REPAIR,
    SHIFT,
    NEW_SOURCE,
    FIRST_SYSTEM,
    FIRST_DATABASE,
    PLUGIN,
    WHOLE_ROWS,
    ID,
    NOTES
};

static const char *const note_names[NOTES] = {
    "system",         "database",     "timeline",    "slot",       "slot-start",
    "options",        "added-tables", "no-snapshot", "snapshot",   "request",
    "taken",          "repair",       "shift",       "new-source", "first-system",
    "first-database", "plugin",       "whole-rows",  "id",
};

#define COPIED "copied "

void capture_state_set_whole_rows(capture_state *state, const char *list)
{
    state->whole_rows.size = 0;
    text_add(&state->whole_rows, list ? list : "");
    text_string(&state->whole_rows);
}

/* A note that is absent is NULL. */
static void parse(capture_state *state, const char *const notes[NOTES])
{
    capture_state_free(state);
    TEXT_COPY(state->id, notes[ID]);
    TEXT_COPY(state->system, notes[SYSTEM]);
    TEXT_COPY(state->database, notes[DATABASE]);
    TEXT_COPY(state->first_system, notes[FIRST_SYSTEM]);
    TEXT_COPY(state->first_database, notes[FIRST_DATABASE]);
    TEXT_COPY(state->slot, notes[SLOT]);
    TEXT_COPY(state->plugin, notes[PLUGIN]);
    TEXT_COPY(state->request, notes[REQUEST]);
    TEXT_COPY(state->taken, notes[TAKEN]);
    state->repair_off = notes[REPAIR] != NULL;
    state->shift = lsn_from_text(notes[SHIFT]);
    state->new_source = notes[NEW_SOURCE] != NULL;
    state->timeline = notes[TIMELINE] ? (uint32_t)strtoul(notes[TIMELINE], NULL, 10) : 0;
    state->slot_start = lsn_from_text(notes[SLOT_START]);
    state->options = plugin_options_load(notes[OPTIONS]);
    text_add(&state->added_tables, notes[ADDED_TABLES] ? notes[ADDED_TABLES] : "");
    capture_state_set_whole_rows(state, notes[WHOLE_ROWS]);
    state->no_snapshot = notes[NO_SNAPSHOT] != NULL;
    if (notes[SNAPSHOT] == NULL)
        return;
    state->reload = RELOAD_PENDING;
    if (strncmp(notes[SNAPSHOT], COPIED, strlen(COPIED)) == 0) {
        state->reload = RELOAD_COPIED;
        state->staged = strtoull(notes[SNAPSHOT] + strlen(COPIED), NULL, 10);
    }
}

void capture_state_of_writer(capture_state *state, const changelog_writer *writer)
{
    const char *notes[NOTES];

    for (int i = 0; i < NOTES; i++)
        notes[i] = changelog_writer_note(writer, note_names[i]);
    parse(state, notes);
}

void capture_state_of_log(capture_state *state, const changelog_log *log)
{
    const char *notes[NOTES];

    for (int i = 0; i < NOTES; i++)
        notes[i] = changelog_log_note(log, note_names[i]);
    parse(state, notes);
}

/* An empty value is stored as no note. Setting a note costs a sync, so an equal one is left. */
static changelog_status store_note(changelog_writer *writer, const char *name, const char *value,
                                   changelog_error *error)
{
    const char *stored = changelog_writer_note(writer, name);

    if (strcmp(stored ? stored : "", value) == 0)
        return CHANGELOG_OK;
    return changelog_writer_set_note(writer, name, *value ? value : NULL, error);
}

changelog_status capture_state_store(capture_state *state, changelog_writer *writer,
                                     changelog_error *error)
{
    CL_AUTO(cl_buffer) options = plugin_options_store(&state->options);
    short_text start = lsn_text(state->slot_start);
    short_text shift = lsn_text(state->shift);
    char timeline[16];
    char copied[32];
    const char *const phases[] = {"", "pending", copied};
    const char *const notes[NOTES] = {
        [ID] = state->id,
        [SYSTEM] = state->system,
        [DATABASE] = state->database,
        [TIMELINE] = state->timeline ? timeline : "",
        [SLOT] = state->slot,
        [PLUGIN] = state->plugin,
        [SLOT_START] = state->slot_start ? start.text : "",
        [OPTIONS] = options.text,
        [ADDED_TABLES] = text_string(&state->added_tables),
        [WHOLE_ROWS] = text_string(&state->whole_rows),
        [NO_SNAPSHOT] = state->no_snapshot ? "yes" : "",
        [SNAPSHOT] = phases[state->reload],
        [REQUEST] = state->request,
        [FIRST_SYSTEM] = state->first_system,
        [FIRST_DATABASE] = state->first_database,
        [TAKEN] = state->taken,
        [REPAIR] = state->repair_off ? "off" : "",
        [SHIFT] = state->shift ? shift.text : "",
        [NEW_SOURCE] = state->new_source ? "yes" : "",
    };

    if (state->id[0] == '\0')
        snprintf(state->id, sizeof(state->id), "%016" PRIx64, random_number());
    snprintf(timeline, sizeof(timeline), "%u", state->timeline);
    snprintf(copied, sizeof(copied), COPIED "%zu", state->staged);
    for (int i = 0; i < NOTES; i++)
        CL_TRY(store_note(writer, note_names[i], notes[i], error));
    return CHANGELOG_OK;
}

void capture_state_free(capture_state *state)
{
    plugin_options_free(&state->options);
    cl_buffer_free(&state->added_tables);
    cl_buffer_free(&state->whole_rows);
    *state = (capture_state){0};
}

plugin_options capture_state_options(capture_state *state)
{
    plugin_options options = plugin_options_copy(&state->options);

    plugin_options_add_tables(&options, text_string(&state->added_tables));
    return options;
}
