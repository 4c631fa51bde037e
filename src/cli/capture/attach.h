/* Joins a log to a server: the checks before each connection's first change. */
#ifndef CLI_CAPTURE_ATTACH_H
#define CLI_CAPTURE_ATTACH_H

#include "capture/source.h"

/*
 * Refuses whatever would leave a gap in the log or mix two sources. Otherwise it durably notes the
 * source, the slot, the options and whether tables are to be copied. The slot exists afterwards,
 * unless a snapshot is pending, which then creates it.
 */
bool capture_attach(capture *run, PGconn *connection, const source *server);

#endif
