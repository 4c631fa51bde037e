/* pg_changelog_snapshot: the plugin's encoder over a stored table, a frame per call. */
#include "plugin/extension/snapshot.h"

#include "access/heapam.h"
#include "access/relation.h"
#include "access/tableam.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

PG_FUNCTION_INFO_V1(pg_changelog_snapshot);

/* A setting rather than an option, so that a client can send it to any version of the plugin. */
#define ACCEPT_TRUNCATED "pg_changelog.accept_truncated"

enum { RELATION, WITH_TRUNCATE, FIRST_BLOCK, END_BLOCK, OPTIONS };

typedef struct Copy {
    MemoryContext memory;
    Encoder *encoder;
    Snapshot snapshot;
    Relation relation;
    Table *table;
    TableScanDesc scan; /* NULL when there are no more rows */
    TupleTableSlot *row;
    int64 first_block;
    int64 blocks_read;

    List *frames;          /* to return; several when a row is sent in pieces */
    uint64 changes_framed; /* in those and in the frames returned */
    uint64 changes_returned;
} Copy;

static void keep_frame(void *context, cl_span frame, bool final)
{
    Copy *copy = context;
    MemoryContext caller = MemoryContextSwitchTo(copy->memory);

    copy->frames =
        lappend(copy->frames, cstring_to_text_with_len((const char *)frame.data, (int)frame.size));
    /* The writer counts a change only after it has sent the frame that had no room for it. */
    copy->changes_framed = copy->encoder->writer.changes;
    MemoryContextSwitchTo(caller);
}

static void end_scan(Copy *copy)
{
    if (!copy->scan)
        return;
    ExecDropSingleTupleTableSlot(copy->row);
    table_endscan(copy->scan);
    copy->scan = NULL;
}

/* Runs however the query ends, except by an error, when the server releases these itself. */
static void end_copy(Datum argument)
{
    Copy *copy = (Copy *)DatumGetPointer(argument);

    end_scan(copy);
    if (copy->relation)
        relation_close(copy->relation, AccessShareLock);
    UnregisterSnapshot(copy->snapshot);
}

static void begin_scan(Copy *copy, int64 end_block)
{
    int64 first = copy->first_block;
    bool has_blocks = snapshot_has_blocks(copy->relation);

    if (copy->relation->rd_rel->relkind != RELKIND_RELATION || first >= end_block ||
        (!has_blocks && first > 0))
        return;
    copy->row = table_slot_create(copy->relation, NULL);
    copy->scan = table_beginscan_strat(copy->relation, copy->snapshot, 0, NULL, true, false);
    if (!has_blocks)
        return;
    end_block = Min(end_block, ((HeapScanDesc)copy->scan)->rs_nblocks);
    if (first < end_block)
        heap_setscanlimits(copy->scan, (BlockNumber)first, (BlockNumber)(end_block - first));
    else
        end_scan(copy);
}

static void add_truncate(Copy *copy)
{
    cl_event event = {.reason = "snapshot"};

    cl_writer_add(&copy->encoder->writer,
                  &(cl_change){CHANGELOG_TRUNCATE, .shape = &copy->table->shape, .event = &event});
    cl_writer_flush(&copy->encoder->writer);
}

/* Other storage has other blocks, so a table can be read from it only as a whole. */
static bool accepts_truncated(FunctionCallInfo fcinfo)
{
    const char *setting = GetConfigOption(ACCEPT_TRUNCATED, true, false);
    bool accepts;

    return setting && parse_bool(setting, &accepts) && accepts &&
           PG_GETARG_INT64(FIRST_BLOCK) == 0 && PG_GETARG_INT64(END_BLOCK) == PG_INT64_MAX;
}

/*
 * New storage still has the snapshot's rows after VACUUM FULL or CLUSTER. Whatever else replaces it
 * leaves none of them, and then only a truncate in the stream makes that right.
 */
static bool stream_replaces_rows(const Copy *copy)
{
    return copy->encoder->options.rewrites &&
           (copy->table->operations & OPERATION(CHANGELOG_TRUNCATE));
}

static Copy *begin_copy(FunctionCallInfo fcinfo)
{
    Copy *copy = palloc0(sizeof(Copy));
    bool lenient = accepts_truncated(fcinfo);

    copy->memory = CurrentMemoryContext;
    copy->first_block = PG_GETARG_INT64(FIRST_BLOCK);
    if (copy->first_block < 0 || PG_GETARG_INT64(END_BLOCK) < copy->first_block)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("first_block must be between 0 and end_block"));
    copy->encoder = snapshot_encoder(PG_GETARG_ARRAYTYPE_P(OPTIONS), keep_frame, copy);
    /* Frames that describe their own table can be joined with those of other calls. */
    copy->encoder->writer.options.repeat_schemas = true;
    cl_writer_begin(&copy->encoder->writer, InvalidTransactionId, false, 0);

    copy->snapshot = RegisterSnapshot(GetActiveSnapshot());
    copy->relation = snapshot_open(PG_GETARG_OID(RELATION), copy->snapshot,
                                   lenient && !PG_GETARG_BOOL(WITH_TRUNCATE));
    if (!copy->relation)
        return copy;
    copy->table = snapshot_table(copy->encoder, copy->relation);
    if (!lenient || !copy->table || !stream_replaces_rows(copy))
        snapshot_check_storage(copy->relation, copy->snapshot);
    if (!copy->table)
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("the stream has no rows of \"%s\" under these options",
                       RelationGetRelationName(copy->relation)),
                errhint("pg_changelog_snapshot_tables lists the tables that can be copied."));
    if (copy->relation->rd_rel->relkind == RELKIND_RELATION)
        snapshot_check_access(copy->relation, copy->table);
    if (PG_GETARG_BOOL(WITH_TRUNCATE))
        add_truncate(copy);
    begin_scan(copy, PG_GETARG_INT64(END_BLOCK));
    return copy;
}

/* Unlike the stream, this may follow pointers to out-of-line values, and value_to_cell does. */
static void add_row(Copy *copy)
{
    Encoder *encoder = copy->encoder;
    Table *table = copy->table;
    TupleTableSlot *row = copy->row;
    cl_cell *cells = encoder->row.cells.after;

    slot_getallattrs(row);
    if (table->filter &&
        !row_filter_passes(table->filter, CHANGELOG_INSERT, row->tts_values, row->tts_isnull))
        return;
    for (size_t i = 0; i < table->shape.columns; i++) {
        const Column *column = &table->columns[i];

        if (row->tts_isnull[column->attribute])
            cells[i] = (cl_cell){.tag = CL_NULL};
        else
            value_to_cell(&column->type, row->tts_values[column->attribute], &encoder->pinned,
                          &cells[i]);
    }
    cl_writer_add(&encoder->writer,
                  &(cl_change){CHANGELOG_SNAPSHOT, .shape = &table->shape, .after = cells});
}

static void read_until_frame(Copy *copy)
{
    while (copy->scan && copy->frames == NIL) {
        CHECK_FOR_INTERRUPTS();
        if (table_scan_getnextslot(copy->scan, ForwardScanDirection, copy->row)) {
            copy->blocks_read =
                ItemPointerGetBlockNumberNoCheck(&copy->row->tts_tid) - copy->first_block;
            MemoryContextSwitchTo(copy->encoder->row_memory);
            add_row(copy);
            MemoryContextSwitchTo(copy->memory);
            MemoryContextReset(copy->encoder->row_memory);
        } else {
            cl_writer_flush(&copy->encoder->writer);
            end_scan(copy);
        }
    }
}

/* Pieces have no changes; the frame that follows them has theirs. */
static Datum take_frame(Copy *copy, TupleDesc columns)
{
    void *frame = linitial(copy->frames);
    uint64 changes =
        list_length(copy->frames) > 1 ? 0 : copy->changes_framed - copy->changes_returned;
    Datum values[] = {PointerGetDatum(frame), Int64GetDatum(changes),
                      Int64GetDatum(copy->blocks_read)};
    bool nulls[lengthof(values)] = {0};
    HeapTuple result = heap_form_tuple(columns, values, nulls);

    copy->changes_returned += changes;
    copy->frames = list_delete_first(copy->frames);
    pfree(frame);
    return HeapTupleGetDatum(result);
}

Datum pg_changelog_snapshot(PG_FUNCTION_ARGS)
{
    bool first = SRF_IS_FIRSTCALL();
    FuncCallContext *call = first ? SRF_FIRSTCALL_INIT() : SRF_PERCALL_SETUP();
    ExprContext *query = ((ReturnSetInfo *)fcinfo->resultinfo)->econtext;
    MemoryContext caller = MemoryContextSwitchTo(call->multi_call_memory_ctx);
    /* The rest of the query runs between the calls, and must see the user's own settings. */
    int settings_level = NewGUCNestLevel();
    Copy *copy;

    if (first) {
        if (get_call_result_type(fcinfo, NULL, &call->tuple_desc) != TYPEFUNC_COMPOSITE)
            elog(ERROR, "return type must be a row type");
        BlessTupleDesc(call->tuple_desc);
        call->user_fctx = begin_copy(fcinfo);
        RegisterExprContextCallback(query, end_copy, PointerGetDatum(call->user_fctx));
    }
    copy = call->user_fctx;
    read_until_frame(copy);
    AtEOXact_GUC(false, settings_level);
    copy->encoder->pinned = 0;
    MemoryContextSwitchTo(caller);
    if (copy->frames != NIL)
        SRF_RETURN_NEXT(call, take_frame(copy, call->tuple_desc));
    UnregisterExprContextCallback(query, end_copy, PointerGetDatum(copy));
    end_copy(PointerGetDatum(copy));
    SRF_RETURN_DONE(call);
}
