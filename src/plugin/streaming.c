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
 * The server keeps the command ids with which an aborted subtransaction replaced catalog rows. If
 * the transaction replaces such a row again, in WAL that is not yet decoded, the row seems to be
 * gone already. That hides a table during its second rewrite. The records belong to the server, so
 * they are pointed at no row rather than freed.
 */
void streaming_forget_catalog_changes(ReorderBufferTXN *aborted)
{
    dlist_iter each;

    dlist_reverse_foreach (each, &aborted->toptxn->tuplecids) {
        ReorderBufferChange *record = dlist_container(ReorderBufferChange, node, each.cur);

        if (record->lsn < aborted->first_lsn)
            break;
        ItemPointerSet(&record->data.tuplecid.tid, InvalidBlockNumber, FirstOffsetNumber);
        record->data.tuplecid.cmin = FirstCommandId;
        record->data.tuplecid.cmax = InvalidCommandId;
    }
}
