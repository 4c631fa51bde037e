/* What the plugin remembers about a transaction between callbacks. */
#ifndef PG_CHANGELOG_TRANSACTION_H
#define PG_CHANGELOG_TRANSACTION_H

#include "plugin/compat.h"

#include "format/frame.h"

/* The first change of a subtransaction, or of one of its descendants. */
typedef struct Mark {
    TransactionId xid;
    uint64 seq;
} Mark;

/* Zeroed, with `memory` set, is a new transaction. */
typedef struct Transaction {
    MemoryContext memory;
    bool streamed;
    uint64 changes; /* of a streamed one, between its blocks */
    bool origin_known;
    const char *origin;
    const char *context;
    TransactionId context_xid;
    List *rewrites;        /* the transient tables whose reload has begun */
    struct HTAB *reported; /* what ddl_check has passed on; NULL before the first */
    Mark *marks;
    size_t mark_count;
    size_t mark_capacity;
} Transaction;

/* Call before adding change `seq`. It may read the catalogs. */
void transaction_track_change(Transaction *transaction, ReorderBufferTXN *txn, uint64 seq);
/* The first context counts. */
void transaction_set_context(Transaction *transaction, ReorderBufferTXN *txn, cl_span context);
/* True the first time for each transient table. */
bool transaction_begins_rewrite(Transaction *transaction, Oid transient);
/* Forgets what an aborted subtransaction did, and lowers `changes` to those that remain. */
void transaction_roll_back(Transaction *transaction, TransactionId subxid);

cl_head transaction_head(const Transaction *transaction, ReorderBufferTXN *txn, cl_frame_kind kind,
                         XLogRecPtr lsn, TimestampTz time);

#endif
