#include "plugin/streaming.h"

/*
 * The server reports the abort of a subtransaction only if it has marked that as streamed, and it
 * judges by the changes left in memory. One that was read back from disk may have none.
 */
void streaming_expect_aborts(ReorderBufferTXN *txn)
{
    dlist_iter each;

    dlist_foreach (each, &txn->subtxns) {
        ReorderBufferTXN *subtransaction = dlist_container(ReorderBufferTXN, node, each.cur);

        if (subtransaction->nentries > 0)
            subtransaction->txn_flags |= RBTXN_IS_STREAMED;
    }
}

/*
 * Where the subtransaction's work began, or InvalidXLogRecPtr if it is not one of this transaction.
 * Those that began while it was open are part of it, and may have written before it did.
 */
static XLogRecPtr first_lsn_of(ReorderBufferTXN *txn, TransactionId subxid)
{
    XLogRecPtr first = InvalidXLogRecPtr;
    bool found = false;
    dlist_iter each;

    dlist_reverse_foreach (each, &txn->subtxns) {
        ReorderBufferTXN *subtransaction = dlist_container(ReorderBufferTXN, node, each.cur);

        if (TransactionIdPrecedes(subtransaction->xid, subxid))
            break;
        found |= subtransaction->xid == subxid;
        first = subtransaction->first_lsn;
    }
    return found ? first : InvalidXLogRecPtr;
}

/*
 * The server keeps the command ids with which an aborted subtransaction replaced catalog rows. If
 * the transaction replaces such a row again, in WAL that is not yet decoded, the row seems to be
 * gone already. That hides a table during its second rewrite, or from ddl_check. The records belong
 * to the server, so they are pointed at no row rather than freed.
 */
static void forget_catalog_changes(ReorderBufferTXN *txn, XLogRecPtr from)
{
    dlist_iter each;

    dlist_reverse_foreach (each, &txn->tuplecids) {
        ReorderBufferChange *record = dlist_container(ReorderBufferChange, node, each.cur);

        if (record->lsn < from)
            break;
        ItemPointerSet(&record->data.tuplecid.tid, InvalidBlockNumber, FirstOffsetNumber);
        record->data.tuplecid.cmin = FirstCommandId;
        record->data.tuplecid.cmax = InvalidCommandId;
    }
}

void streaming_on_abort_record(ReorderBuffer *buffer, TransactionId xid)
{
    dlist_iter each;

    dlist_foreach (each, &buffer->toplevel_by_lsn) {
        ReorderBufferTXN *txn = dlist_container(ReorderBufferTXN, node, each.cur);
        XLogRecPtr from = txn->ntuplecids ? first_lsn_of(txn, xid) : InvalidXLogRecPtr;

        if (from != InvalidXLogRecPtr)
            forget_catalog_changes(txn, from);
    }
}
