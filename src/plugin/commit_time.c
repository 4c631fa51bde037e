#include "plugin/commit_time.h"

#include "access/xact.h"
#include "replication/origin.h"

typedef struct OriginTime {
    RepOriginId origin;
    TimestampTz time;
} OriginTime;

static TimestampTz local_time(ReorderBufferTXN *txn, XLogReaderState *record)
{
    uint8 action = XLogRecGetInfo(record) & XLOG_XACT_OPMASK;

    if (XLogRecGetRmid(record) != RM_XACT_ID)
        return txn_time(txn);
    if (action == XLOG_XACT_COMMIT || action == XLOG_XACT_COMMIT_PREPARED)
        return ((xl_xact_commit *)XLogRecGetData(record))->xact_time;
    if (action == XLOG_XACT_PREPARE)
        return ((xl_xact_prepare *)XLogRecGetData(record))->prepared_at;
    return txn_time(txn);
}

static OriginTime *latest_of(OriginTimes *seen, RepOriginId origin)
{
    MemoryContext caller;
    OriginTime *added;
    ListCell *cell;

    foreach (cell, seen->latest)
        if (((OriginTime *)lfirst(cell))->origin == origin)
            return lfirst(cell);
    caller = MemoryContextSwitchTo(seen->memory);
    added = palloc0(sizeof(OriginTime));
    added->origin = origin;
    seen->latest = lappend(seen->latest, added);
    MemoryContextSwitchTo(caller);
    return added;
}

TimestampTz commit_time(OriginTimes *seen, ReorderBufferTXN *txn, XLogReaderState *record)
{
    TimestampTz local = local_time(txn, record);
    TimestampTz reported = txn_time(txn);
    OriginTime *latest;
    bool is_repeated;

    /* A session gives the origin's position and its time together. */
    if (txn->origin_id == InvalidRepOriginId || txn->origin_lsn == InvalidXLogRecPtr)
        return local;
    latest = latest_of(seen, txn->origin_id);
    is_repeated = reported == latest->time;
    latest->time = reported;
    return is_repeated || reported <= 0 || reported > local ? local : reported;
}
