/*
 * A stage that ends the stream before the first transaction that touches certain tables. While
 * they are being copied, it keeps the copies true at whatever position the log reaches.
 */
#ifndef CAPTURE_BARRIER_H
#define CAPTURE_BARRIER_H

#include "capture/intake.h"
#include "capture/reload/request.h"

typedef struct barrier {
    stage stage;
    id_list tables; /* those asked for, and the roots of their partition trees */
    cl_buffer names;
    changelog_reader *reader;
} barrier;

/* `guard` starts as all zeros, and must be freed even if this fails. */
changelog_status barrier_open(barrier *guard, session *db, const request *asked,
                              changelog_error *error);
/* Fails if a table was dropped, renamed or attached since, which need not show in the stream. */
changelog_status barrier_check_tables(barrier *guard, session *db, const request *asked,
                                      changelog_error *error);
void barrier_free(barrier *guard);

#endif
