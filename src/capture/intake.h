/* The only way into the log. */
#ifndef CAPTURE_INTAKE_H
#define CAPTURE_INTAKE_H

#include "capture/whole/stage.h"

/* All zeros is closed. */
typedef struct intake {
    changelog_writer *writer;
    capture_state state; /* change it freely: the next sync stores it with the transactions */
    whole_rows *rows;    /* NULL without --whole-rows */
    bool started;        /* the present connection's START frame is in the log */
    bool in_transaction; /* it has taken a part of one */
    uint64_t syncs;      /* how many there have been */
} intake;

/* Closes it first, which forgets whatever was not synced. */
changelog_status intake_open(intake *log, const char *path, changelog_error *error);
void intake_close(intake *log);

/* Sets up --whole-rows as the state says. Call it after a sync, and before a connection's frames.
 */
changelog_status intake_keep_rows(intake *log, const char *path, changelog_error *error);
/* Removes the rows that --whole-rows has kept. */
changelog_status intake_drop_rows(intake *log, const char *path, changelog_error *error);

/* Says that what comes next is from a new connection. A transaction that was cut off is dropped. */
void intake_reconnect(intake *log);
changelog_status intake_append(intake *log, cl_span frame, changelog_error *error);
/* Ends a transaction of capture's own. */
changelog_status intake_commit(intake *log, uint64_t position, int64_t micros,
                               changelog_error *error);
/* `complete` is 0, or a position up to which the source has nothing more for the log. */
changelog_status intake_sync(intake *log, uint64_t complete, changelog_error *error);
/* Packs a little of a segment that has ended. False if there is nothing to do. */
bool intake_pack(intake *log);

/*
 * Where the stream goes on, and the most that may be confirmed: the log durably has all before it,
 * or began there. It is 0 before there is a slot.
 */
uint64_t intake_position(const intake *log);

/*
 * Capture's own transactions stand between two of the server's. WAL records end at multiples of 8,
 * and so the seven positions behind the stream's are free for them. These two tell the last one
 * that is taken, and how many are left.
 */
uint64_t intake_last_position(const intake *log);
unsigned intake_free_positions(const intake *log);

#endif
