/* Makes up for two gaps in how the server streams subtransactions that roll back. */
#ifndef PG_CHANGELOG_STREAMING_H
#define PG_CHANGELOG_STREAMING_H

#include "plugin/compat.h"

/* Call as each block begins, so that the abort of any subtransaction in it is reported. */
void streaming_expect_aborts(ReorderBufferTXN *txn);

/* Call when a subtransaction aborts, so that later changes still see the catalog rows it updated.
 */
void streaming_forget_catalog_changes(ReorderBufferTXN *aborted);

#endif
