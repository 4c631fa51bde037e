#include "plugin/transaction.h"

#include "plugin/encoding.h"

#include "access/xact.h"
#include "replication/origin.h"

/*
 * The subtransaction of the change being streamed, if it may yet roll back. The message callback is
 * not reported which that is, but the server sets CheckXidAlive for every change that is
 * uncommitted.
 */
static TransactionId open_subtransaction(const Transaction *transaction, ReorderBufferTXN *txn)
{
    return transaction->streamed && CheckXidAlive != txn->xid ? CheckXidAlive
                                                              : InvalidTransactionId;
}

/*
 * Every xid assigned while a subtransaction is open belongs to it, so its abort withdraws all from
 * the first change with an xid at least as high. Only changes that set a new highest need a mark.
 */
static void mark(Transaction *transaction, TransactionId xid, uint64 seq)
{
    size_t count = transaction->mark_count;

    if (count && !TransactionIdFollows(xid, transaction->marks[count - 1].xid))
        return;
    if (count == transaction->mark_capacity) {
        size_t capacity = Max(16, 2 * count);

        transaction->marks = count
                                 ? repalloc_huge(transaction->marks, capacity * sizeof(Mark))
                                 : MemoryContextAlloc(transaction->memory, capacity * sizeof(Mark));
        transaction->mark_capacity = capacity;
    }
    transaction->marks[transaction->mark_count++] = (Mark){xid, seq};
}

void transaction_track_change(Transaction *transaction, ReorderBufferTXN *txn, uint64 seq)
{
    TransactionId subxid = open_subtransaction(transaction, txn);

    /* The callbacks that end a streamed or prepared transaction cannot read the catalogs. */
    if (txn->origin_id != InvalidRepOriginId && !transaction->origin_known) {
        char *name;

        if (txn->origin_id != DoNotReplicateId && replorigin_by_oid(txn->origin_id, true, &name))
            transaction->origin = MemoryContextStrdup(transaction->memory, name_to_utf8(name));
        transaction->origin_known = true;
    }
    if (TransactionIdIsValid(subxid))
        mark(transaction, subxid, seq);
}

void transaction_set_context(Transaction *transaction, ReorderBufferTXN *txn, cl_span context)
{
    if (transaction->context)
        return;
    transaction->context = MemoryContextStrdup(
        transaction->memory, name_to_utf8(pnstrdup((const char *)context.data, context.size)));
    transaction->context_xid = open_subtransaction(transaction, txn);
}

bool transaction_begins_rewrite(Transaction *transaction, Oid transient)
{
    MemoryContext caller;

    for (int i = list_length(transaction->rewrites) - 1; i >= 0; i--)
        if (list_nth_oid(transaction->rewrites, i) == transient)
            return false;
    caller = MemoryContextSwitchTo(transaction->memory);
    transaction->rewrites = lappend_oid(transaction->rewrites, transient);
    MemoryContextSwitchTo(caller);
    return true;
}

void transaction_roll_back(Transaction *transaction, TransactionId subxid)
{
    while (
        transaction->mark_count &&
        TransactionIdFollowsOrEquals(transaction->marks[transaction->mark_count - 1].xid, subxid))
        transaction->changes = transaction->marks[--transaction->mark_count].seq;
    if (TransactionIdIsValid(transaction->context_xid) &&
        TransactionIdFollowsOrEquals(transaction->context_xid, subxid)) {
        pfree(unconstify(char *, transaction->context));
        transaction->context = NULL;
        transaction->context_xid = InvalidTransactionId;
    }
}

cl_head transaction_head(const Transaction *transaction, ReorderBufferTXN *txn, cl_frame_kind kind,
                         XLogRecPtr lsn, TimestampTz time)
{
    return (cl_head){.kind = kind,
                     .lsn = lsn,
                     .has_time = true,
                     .time = time,
                     .has_origin = transaction->origin_known,
                     .origin = transaction->origin,
                     .origin_lsn = txn->origin_lsn,
                     .gid = kind == CL_FRAME_COMMIT ? NULL : name_to_utf8(txn->gid),
                     .context = transaction->context};
}
