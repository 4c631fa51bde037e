/* Makes up for two gaps in how the server streams subtransactions that roll back. */
#ifndef PG_CHANGELOG_STREAMING_H
#define PG_CHANGELOG_STREAMING_H

#include "plugin/compat.h"

/* Call as each block begins, so that the abort of any subtransaction in it is reported. */
void streaming_expect_aborts(ReorderBufferTXN *txn);

/*
 * Call at the WAL record of each abort, whether or not anything of it was streamed, so that later
 * changes still see the catalog rows that it updated.
 */
void streaming_on_abort_record(ReorderBuffer *buffer, TransactionId xid);

#endif
