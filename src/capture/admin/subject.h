/* The log, server and slot that status, doctor, verify and drop are about. */
#ifndef CAPTURE_SUBJECT_H
#define CAPTURE_SUBJECT_H

#include "capture/source.h"
#include "capture/state.h"

/* Set what the user has named, and leave the rest zero. It must not be moved afterwards. */
typedef struct subject {
    server_address address;
    const char *path;       /* of the log, or NULL */
    const char *slot;       /* as given, or else the log's; may be NULL */
    plugin_options options; /* as given, or else the log's */
    const source *source;   /* as given, or else the log's */

    changelog_log *log;
    capture_state state;
    channel from; /* an SQL connection */
} subject;

/* Reads the log's present state, also a second time. Without a log it does nothing. */
changelog_status subject_read_log(subject *about, changelog_error *error);
/* Reads the log and connects, by default to the log's database. It refuses any other. */
changelog_status subject_open(subject *about, changelog_error *error);
/*
 * Reads the slot, and then the log again. In this order, a slot that is ahead of the log has really
 * left it behind. It fails if nothing names a slot, but not if the server lacks it.
 */
changelog_status subject_read_slot(subject *about, slot_state *slot, changelog_error *error);
/* The position up to which the log needs nothing more from its slot; 0 if there is none. */
uint64_t subject_log_end(const subject *about);
/* A position as the server spells it. */
static inline uint64_t subject_lsn(const subject *about, uint64_t position)
{
    return position - about->state.shift;
}
/* NULL after the last, and without a log. */
const changelog_subscriber_state *subject_subscriber(const subject *about, size_t index);
void subject_free(subject *about);

#endif
