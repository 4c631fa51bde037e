#include "plugin/row_filter.h"

#include "executor/executor.h"
#include "optimizer/optimizer.h"

struct RowFilter {
    ExprState *states[FILTERED_OPERATIONS];
    ExprContext *context;
};

RowFilter *row_filter_create(Expr *const expressions[FILTERED_OPERATIONS], TupleDesc stored,
                             MemoryContext memory)
{
    MemoryContext caller = MemoryContextSwitchTo(memory);
    RowFilter *filter = NULL;

    for (int op = 0; op < FILTERED_OPERATIONS; op++) {
        if (!expressions[op])
            continue;
        if (!filter) {
            filter = palloc0(sizeof(RowFilter));
            filter->context = CreateStandaloneExprContext();
            filter->context->ecxt_scantuple =
                MakeSingleTupleTableSlot(CreateTupleDescCopy(stored), &TTSOpsVirtual);
        }
        filter->states[op] =
            ExecInitExpr(expression_planner(copyObjectImpl(expressions[op])), NULL);
    }
    MemoryContextSwitchTo(caller);
    return filter;
}

bool row_filter_passes(RowFilter *filter, changelog_op op, const Datum *values, const bool *nulls)
{
    TupleTableSlot *slot = filter->context->ecxt_scantuple;
    bool is_null;
    Datum result;

    if (!filter->states[op])
        return true;
    ExecClearTuple(slot);
    memcpy(slot->tts_values, values, slot->tts_tupleDescriptor->natts * sizeof(Datum));
    memcpy(slot->tts_isnull, nulls, slot->tts_tupleDescriptor->natts * sizeof(bool));
    ExecStoreVirtualTuple(slot);
    ResetExprContext(filter->context);
    result = ExecEvalExprSwitchContext(filter->states[op], filter->context, &is_null);
    return !is_null && DatumGetBool(result);
}
