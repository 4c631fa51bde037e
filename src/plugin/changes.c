#include "plugin/changes.h"

#include "plugin/ddl_check.h"
#include "plugin/encoding.h"
#include "plugin/session.h"

static void add_truncate(Session *session, ReorderBufferTXN *txn, Table *table, cl_event event)
{
    session_add(session, txn,
                &(cl_change){CHANGELOG_TRUNCATE, .shape = &table->shape, .event = &event});
}

static void add_row(Session *session, ReorderBufferTXN *txn, Table *table, Relation relation,
                    changelog_op op, ReorderBufferChange *change)
{
    cl_change row;

    if (row_to_change(&session->encoder->row, table, RelationGetDescr(relation), op,
                      change_tuple(change->data.tp.oldtuple),
                      change_tuple(change->data.tp.newtuple), &row))
        session_add(session, txn, &row);
}

/* A rewrite inserts every row into a transient table, which has the real one's new shape. */
static void add_rewritten_row(Session *session, ReorderBufferTXN *txn, Relation transient,
                              ReorderBufferChange *change)
{
    const Operations needed = OPERATION(CHANGELOG_TRUNCATE) | OPERATION(CHANGELOG_INSERT);
    Relation relation = RelationIdGetRelation(transient->rd_rel->relrewrite);
    Table *table;

    if (!RelationIsValid(relation))
        ereport(
            ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("could not find the rewritten table with OID %u", transient->rd_rel->relrewrite),
            errhint("Read past this transaction with streaming=off."));
    table =
        table_cache_get_stored_in(session->encoder->tables, relation, relation_storage(transient));
    if ((table->operations & needed) == needed) {
        if (transaction_begins_rewrite(session->current, RelationGetRelid(transient)))
            add_truncate(session, txn, table, (cl_event){.reason = "rewrite"});
        add_row(session, txn, table, transient, CHANGELOG_SNAPSHOT, change);
    }
    RelationClose(relation);
}

void changes_on_row(LogicalDecodingContext *ctx, ReorderBufferTXN *txn, Relation relation,
                    ReorderBufferChange *change)
{
    Session *session = ctx->output_plugin_private;
    MemoryContext caller = session_enter(session);
    changelog_op op = change->action == REORDER_BUFFER_CHANGE_UPDATE   ? CHANGELOG_UPDATE
                      : change->action == REORDER_BUFFER_CHANGE_DELETE ? CHANGELOG_DELETE
                                                                       : CHANGELOG_INSERT;

    session_keep_alive(session);
    if (!OidIsValid(relation->rd_rel->relrewrite)) {
        Table *table = table_cache_get(session->encoder->tables, relation);

        if (table->operations & OPERATION(op))
            add_row(session, txn, table, relation, op, change);
    } else if (op == CHANGELOG_INSERT) {
        add_rewritten_row(session, txn, relation, change);
    }
    session_leave(session, caller);
}

void changes_on_truncate(LogicalDecodingContext *ctx, ReorderBufferTXN *txn, int count,
                         Relation relations[], ReorderBufferChange *change)
{
    Session *session = ctx->output_plugin_private;
    unsigned flags = (change->data.truncate.cascade ? CHANGELOG_TRUNCATE_CASCADE : 0) |
                     (change->data.truncate.restart_seqs ? CHANGELOG_TRUNCATE_RESTART_IDENTITY : 0);

    for (int i = 0; i < count; i++) {
        MemoryContext caller = session_enter(session);
        Table *table = table_cache_get(session->encoder->tables, relations[i]);

        session_keep_alive(session);
        if (table->operations & OPERATION(CHANGELOG_TRUNCATE)) {
            add_truncate(session, txn, table, (cl_event){.flags = flags});
            flags |= CHANGELOG_TRUNCATE_CONTINUES;
        }
        session_leave(session, caller);
    }
}

/* Returns false for a message that is not one of the extension's. */
static bool take_own_message(Session *session, ReorderBufferTXN *txn, const char *prefix,
                             cl_span content)
{
    DdlVerdict verdict;
    DdlClaim claim;
    cl_event event;

    if (cl_message_is_context(prefix, content)) {
        transaction_set_context(session->current, txn, content);
        return true;
    }
    if (!message_read_ddl(prefix, content, &claim))
        return false;
    verdict = ddl_check(session->current, &claim, &event);
    if (verdict == DDL_TRUE && ddl_is_selected(&session->encoder->options, &event))
        session_add(session, txn, &(cl_change){CHANGELOG_DDL, .event = &event});
    return verdict != DDL_FALSE;
}

void changes_on_message(LogicalDecodingContext *ctx, ReorderBufferTXN *txn, XLogRecPtr lsn,
                        bool transactional, const char *prefix, Size size, const char *content)
{
    Session *session = ctx->output_plugin_private;
    MemoryContext caller = session_enter(session);
    cl_writer *writer = &session->encoder->writer;
    cl_span bytes = {(const uint8_t *)content, size};
    cl_event event = {.content = cl_string(CL_BIN, bytes)};
    cl_change change = {CHANGELOG_MESSAGE, .event = &event};

    text_to_cell(cl_span_of(prefix), &event.prefix);
    if (transactional) {
        session_keep_alive(session);
        if (!take_own_message(session, txn, prefix, bytes) && session->encoder->options.messages)
            session_add(session, txn, &change);
    } else if (session->encoder->options.messages) {
        cl_writer_begin(writer, InvalidTransactionId, false, 0);
        cl_writer_add(writer, &change);
        cl_writer_end(writer, (cl_head){.kind = CL_FRAME_COMMIT, .lsn = lsn});
    }
    session_leave(session, caller);
}
