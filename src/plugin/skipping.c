#include "plugin/skipping.h"

#include "replication/message.h"

/* The rows at the end of the skipped WAL are kept, for the transactions that are open there. */
#define PART_WITH_ROWS 8

Skipping skipping_create(const Options *options, const ReplicationSlot *slot)
{
    XLogRecPtr from = slot->data.restart_lsn, to = options->skip_to;

    if (to != InvalidXLogRecPtr && (options->streaming || slot->data.two_phase))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("option \"skip-to\" does not work with streaming or a two-phase slot"),
                errhint("Move the slot with pg_replication_slot_advance instead."));
    return to > from ? (Skipping){to, to - (to - from) / PART_WITH_ROWS} : (Skipping){0};
}

/*
 * A transaction keeps its messages. One that had lost them all would have no snapshot, and the
 * server would pass over it without the call that leads to skipping_check.
 */
bool skipping_drops(const Skipping *skipping, XLogReaderState *record)
{
    if (record->ReadRecPtr >= skipping->commits_before)
        return false;
    switch (XLogRecGetRmid(record)) {
    case RM_XACT_ID:
        return true;
    case RM_LOGICALMSG_ID:
        return !((xl_logical_message *)XLogRecGetData(record))->transactional;
    default:
        return record->ReadRecPtr < skipping->rows_before;
    }
}

/* The first record of a subtransaction names its top transaction, and so counts for that too. */
void skipping_check(const Skipping *skipping, const ReorderBufferTXN *txn)
{
    if (txn->first_lsn < skipping->rows_before)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("transaction %u began too long before the position of option \"skip-to\"",
                       txn->xid),
                errhint("Move the slot with pg_replication_slot_advance instead. "
                        "changelog capture does that by itself."));
}
