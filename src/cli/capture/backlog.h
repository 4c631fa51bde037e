/*
 * The second gear. A WAL sender polls its socket for every record and the SQL functions do not, so
 * a backlog drains faster through those, a window of WAL at a time.
 */
#ifndef CLI_CAPTURE_BACKLOG_H
#define CLI_CAPTURE_BACKLOG_H

#include "capture/stream.h"

/*
 * As stream_follow, on an idle replication connection. It gives STREAM_PAUSED where streaming is to
 * take over: near the present, and wherever windows would be slower or have failed.
 */
stream_end backlog_drain(capture *run, PGconn *connection, const source *server,
                         uint64_t reload_lsn);

#endif
