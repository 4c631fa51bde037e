/*
 * The option skip-to. The server can skip transactions too, but it first collects their rows, which
 * is half the cost of decoding them. Here most of those rows are dropped as they are read.
 */
#ifndef PG_CHANGELOG_SKIPPING_H
#define PG_CHANGELOG_SKIPPING_H

#include "plugin/options.h"

/* Zeroed skips nothing. */
typedef struct Skipping {
    XLogRecPtr commits_before;
    XLogRecPtr rows_before;
} Skipping;

Skipping skipping_create(const Options *options, const ReplicationSlot *slot);
bool skipping_drops(const Skipping *skipping, XLogReaderState *record);
/* Call this before a transaction is sent. It fails if some of its rows may have been dropped. */
void skipping_check(const Skipping *skipping, const ReorderBufferTXN *txn);

#endif
