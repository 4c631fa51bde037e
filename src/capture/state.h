/* What capture remembers of a log. It is stored in the log's notes, as formats/capture.md says. */
#ifndef CAPTURE_STATE_H
#define CAPTURE_STATE_H

#include "capture/folder.h"
#include "server/identity.h"
#include "server/slot.h"

enum { LOG_ID_SIZE = 17 };

typedef enum reload_phase {
    RELOAD_NONE,
    RELOAD_PENDING, /* some table has yet to be copied */
    RELOAD_COPIED   /* all copies are staged, and wait for the stream to reach them */
} reload_phase;

/* All zeros is the state of a new log. */
typedef struct capture_state {
    char id[LOG_ID_SIZE]; /* tells the log from others of the same database */
    char system[SYSTEM_ID_SIZE];
    char database[DATABASE_NAME_SIZE];
    /* Those that the log began with, and that its frames go on naming; "" if they are the same. */
    char first_system[SYSTEM_ID_SIZE];
    char first_database[DATABASE_NAME_SIZE];
    uint32_t timeline; /* that the log was last written from */
    char slot[SLOT_NAME_SIZE];
    char plugin[SLOT_NAME_SIZE]; /* of the slot; "" for pg_changelog */
    uint64_t slot_start;         /* where the log began with the slot; 0 until that exists */
    plugin_options options;
    cl_buffer added_tables; /* the entries that resnapshot has added to the option `tables` */
    cl_buffer whole_rows;   /* the list of that flag, with a NUL after it; empty for none */
    bool no_snapshot;
    bool repair_off;
    uint64_t shift;  /* what is added to the server's LSNs to give the log's positions */
    bool new_source; /* the log's tables are still those of the former server */

    reload_phase reload;
    size_t staged;                  /* the number of copies, in RELOAD_COPIED */
    char request[FOLDER_NAME_SIZE]; /* that the reload is for; "" if it is of all tables */
    char taken[FOLDER_NAME_SIZE];   /* the last copy that the log has taken */
} capture_state;

static inline bool capture_state_reloads_all(const capture_state *state)
{
    return state->reload != RELOAD_NONE && state->request[0] == '\0';
}

/* Both replace `state`. */
void capture_state_of_writer(capture_state *state, const changelog_writer *writer);
void capture_state_of_log(capture_state *state, const changelog_log *log);
/* `list` may be NULL. */
void capture_state_set_whole_rows(capture_state *state, const char *list);
/* It is durable after the writer's next sync. */
changelog_status capture_state_store(capture_state *state, changelog_writer *writer,
                                     changelog_error *error);
void capture_state_free(capture_state *state);

/* A new list: the options that the log is written with, added tables included. */
plugin_options capture_state_options(capture_state *state);

#endif
