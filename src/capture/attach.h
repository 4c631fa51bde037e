/* Joins a log to a server: the checks and decisions before each connection's first change. */
#ifndef CAPTURE_ATTACH_H
#define CAPTURE_ATTACH_H

#include "capture/capture.h"

/*
 * Refuses whatever would leave a gap in the log or mix two databases. Otherwise it durably stores
 * the server, the slot, the options and whether tables are to be copied. The slot exists
 * afterwards, unless a reload is pending, whose snapshot then creates it.
 */
changelog_status capture_attach(capture *run, session *control, const server_identity *server,
                                changelog_error *error);

/* The steps before and after the log's own slot is created. */
void capture_announce_slot(const capture *run);
changelog_status capture_adopt_slot(capture *run, uint64_t start, changelog_error *error);

#endif
