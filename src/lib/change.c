/* Access to transactions, batches and changes. */
#include "lib/objects.h"

changelog_outcome changelog_transaction_outcome(const changelog_transaction *txn)
{
    return txn->outcome;
}

uint64_t changelog_transaction_lsn(const changelog_transaction *txn)
{
    return txn->head.lsn;
}

uint32_t changelog_transaction_xid(const changelog_transaction *txn)
{
    return txn->head.xid;
}

bool changelog_transaction_time(const changelog_transaction *txn, int64_t *micros)
{
    if (txn->head.has_time)
        *micros = txn->head.time;
    return txn->head.has_time;
}

bool changelog_transaction_origin(const changelog_transaction *txn, const char **name,
                                  uint64_t *origin_lsn)
{
    if (txn->head.has_origin) {
        *name = txn->head.origin;
        *origin_lsn = txn->head.origin_lsn;
    }
    return txn->head.has_origin;
}

const char *changelog_transaction_gid(const changelog_transaction *txn)
{
    return txn->head.gid;
}

const char *changelog_transaction_context(const changelog_transaction *txn)
{
    return txn->head.context;
}

uint64_t changelog_transaction_kept(const changelog_transaction *txn)
{
    return txn->outcome == CHANGELOG_ROLLED_BACK ? txn->head.count : 0;
}

const char *changelog_op_name(changelog_op op)
{
    static const char names[][9] = {"insert",   "update",  "delete", "snapshot",
                                    "truncate", "message", "ddl"};

    return (size_t)op < CL_LENGTH(names) ? names[op] : "unknown";
}

const changelog_transaction *changelog_batch_transaction(const changelog_batch *batch)
{
    return batch->transaction;
}

changelog_op changelog_batch_op(const changelog_batch *batch)
{
    return batch->header.op;
}

const changelog_table *changelog_batch_table(const changelog_batch *batch)
{
    return batch->table;
}

size_t changelog_batch_rows(const changelog_batch *batch)
{
    return batch->header.rows;
}

const uint64_t *changelog_batch_seqs(const changelog_batch *batch)
{
    return batch->seqs;
}

changelog_old_row changelog_batch_old_row(const changelog_batch *batch)
{
    return batch->header.old_row;
}

static const changelog_vector *vector_of(const changelog_batch *batch,
                                         const changelog_vector *image, size_t column)
{
    return image && column < batch->table->description.column_count ? &image[column]
                                                                    : batch->unknown;
}

const changelog_vector *changelog_batch_before(const changelog_batch *batch, size_t column)
{
    return vector_of(batch, batch->before, column);
}

const changelog_vector *changelog_batch_after(const changelog_batch *batch, size_t column)
{
    return vector_of(batch, batch->after, column);
}

size_t changelog_batch_encoded_size(const changelog_batch *batch)
{
    return batch->encoded_size;
}

unsigned changelog_batch_truncate_flags(const changelog_batch *batch)
{
    return batch->event.flags;
}

const char *changelog_batch_truncate_reason(const changelog_batch *batch)
{
    return batch->event.reason;
}

changelog_value changelog_batch_message_prefix(const changelog_batch *batch)
{
    return batch->message ? (changelog_value){&batch->message[0], 0} : cl_unknown_value();
}

changelog_value changelog_batch_message_content(const changelog_batch *batch)
{
    return batch->message ? (changelog_value){&batch->message[1], 0} : cl_unknown_value();
}

const char *changelog_batch_ddl(const changelog_batch *batch, changelog_ddl_field field)
{
    const cl_event *event = &batch->event;
    const char *fields[] = {event->action,     event->command,          event->table.schema,
                            event->table.name, event->partition.schema, event->partition.name};

    return (size_t)field < CL_LENGTH(fields) ? fields[field] : NULL;
}

uint32_t changelog_batch_ddl_id(const changelog_batch *batch, changelog_relation which)
{
    return which == CHANGELOG_LEAF && batch->event.partition.name ? batch->event.partition.id
                                                                  : batch->event.table.id;
}

const changelog_table *changelog_batch_ddl_table(const changelog_batch *batch)
{
    return batch->ddl_table;
}

changelog_op changelog_change_op(changelog_change change)
{
    return change.batch->header.op;
}

const changelog_table *changelog_change_table(changelog_change change)
{
    return change.batch->table;
}

uint64_t changelog_change_seq(changelog_change change)
{
    return change.batch->seqs[change.row];
}

changelog_value changelog_change_before(changelog_change change, size_t column)
{
    return (changelog_value){vector_of(change.batch, change.batch->before, column), change.row};
}

changelog_value changelog_change_after(changelog_change change, size_t column)
{
    return (changelog_value){vector_of(change.batch, change.batch->after, column), change.row};
}

bool changelog_change_touches(changelog_change change, size_t column)
{
    const changelog_batch *batch = change.batch;

    if (batch->header.op != CHANGELOG_UPDATE)
        return batch->table != NULL;
    return column >= batch->table->description.column_count ||
           cl_batch_bit(batch, change.row, column);
}

bool changelog_change_touches_any(changelog_change change, const size_t *columns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (changelog_change_touches(change, columns[i]))
            return true;
    return false;
}
