/*
 * The time of a commit. Under a replication origin the server reports the time that the session
 * gave for the origin's commit, as a subscription does. A session that sets an origin only to mark
 * its writes gives none, and the server then reports 2000-01-01, or an earlier commit's time again.
 */
#ifndef PG_CHANGELOG_COMMIT_TIME_H
#define PG_CHANGELOG_COMMIT_TIME_H

#include "plugin/compat.h"

/* The last time that was reported for each origin. Zeroed, with `memory` set, is empty. */
typedef struct OriginTimes {
    MemoryContext memory;
    List *latest;
} OriginTimes;

/*
 * The origin's time if one was given for this transaction, and otherwise this server's. `record` is
 * the reader at the WAL record that ends or prepares the transaction.
 */
TimestampTz commit_time(OriginTimes *seen, ReorderBufferTXN *txn, XLogReaderState *record);

#endif
