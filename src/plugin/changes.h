/* The callbacks for what happens within a transaction. They serve streamed transactions too. */
#ifndef PG_CHANGELOG_CHANGES_H
#define PG_CHANGELOG_CHANGES_H

#include "plugin/compat.h"

void changes_on_row(LogicalDecodingContext *ctx, ReorderBufferTXN *txn, Relation relation,
                    ReorderBufferChange *change);
void changes_on_truncate(LogicalDecodingContext *ctx, ReorderBufferTXN *txn, int count,
                         Relation relations[], ReorderBufferChange *change);
void changes_on_message(LogicalDecodingContext *ctx, ReorderBufferTXN *txn, XLogRecPtr lsn,
                        bool transactional, const char *prefix, Size size, const char *content);

#endif
