/* Which tables a snapshot covers, and pg_changelog_snapshot_tables, which lists them. */
#include "plugin/extension/snapshot.h"

#include "access/genam.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

PG_FUNCTION_INFO_V1(pg_changelog_snapshot_tables);

Encoder *snapshot_encoder(ArrayType *options, cl_sink *sink, void *sink_context)
{
    List *elements = NIL;
    Datum *words;
    int count;

    deconstruct_array(options, TEXTOID, -1, false, TYPALIGN_INT, &words, NULL, &count);
    if (count % 2 != 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("option \"%s\" has no value", TextDatumGetCString(words[count - 1])),
                errhint("Give the options in pairs of a name and a value."));
    for (int i = 0; i < count; i += 2)
        elements = lappend(elements,
                           makeDefElem(TextDatumGetCString(words[i]),
                                       (Node *)makeString(TextDatumGetCString(words[i + 1])), -1));
    return encoder_create(elements, NULL, sink, sink_context);
}

/* A partitioned table stores nothing, so it does not matter whether it is logged. */
static bool is_streamed(Oid relid, Form_pg_class class)
{
    if (relid < FirstNormalObjectId || class->relpersistence == RELPERSISTENCE_TEMP)
        return false;
    return class->relkind == RELKIND_PARTITIONED_TABLE ||
           (class->relkind == RELKIND_RELATION &&
            class->relpersistence == RELPERSISTENCE_PERMANENT);
}

Table *snapshot_table(Encoder *encoder, Relation relation)
{
    Table *table;

    if (!is_streamed(RelationGetRelid(relation), relation->rd_rel))
        return NULL;
    table = table_cache_get(encoder->tables, relation);
    return table->operations & OPERATION(CHANGELOG_INSERT) ? table : NULL;
}

bool snapshot_has_blocks(Relation relation)
{
    return relation->rd_tableam == GetHeapamTableAmRoutine();
}

/* Names alone rule a table out without a lock, for which one might have to wait. */
static bool may_be_selected(const Encoder *encoder, List *ancestry)
{
    const Options *options = &encoder->options;

    return cl_selection_wants(&options->selection, table_lineage(ancestry)) &&
           (!options->publications || publications_include(options->publications, ancestry));
}

static bool has_inserts(Encoder *encoder, Oid relid)
{
    Relation relation = try_relation_open(relid, AccessShareLock);
    bool has = relation && snapshot_table(encoder, relation);

    if (relation)
        relation_close(relation, AccessShareLock);
    return has;
}

/*
 * One truncate of the root empties all partitions, unless only some of them are selected. The root
 * must pass the same tests as in list_table, or its partitions would belong to no listed reload.
 */
static Oid reload_of(Encoder *encoder, List *ancestry)
{
    Oid root = llast_oid(ancestry);

    if (list_length(ancestry) > 1 && encoder->options.partition_root &&
        may_be_selected(encoder, list_make1_oid(root)) && has_inserts(encoder, root))
        return root;
    return linitial_oid(ancestry);
}

static void list_table(Encoder *encoder, Oid relid, ReturnSetInfo *result)
{
    Relation relation;
    Oid reload;

    if (!get_rel_name(relid) || !may_be_selected(encoder, table_ancestry(relid)))
        return;
    /* The root is locked and let go first: holding a partition meanwhile could deadlock with DDL.
     */
    reload = reload_of(encoder, table_ancestry(relid));
    relation = try_relation_open(relid, AccessShareLock);
    if (!relation)
        return;
    if (snapshot_table(encoder, relation) && (relation->rd_rel->relkind == RELKIND_RELATION ||
                                              (reload == relid && encoder->options.partition_root &&
                                               !relation->rd_rel->relispartition))) {
        int64 blocks = snapshot_has_blocks(relation) ? RelationGetNumberOfBlocks(relation) : 0;
        Datum values[] = {ObjectIdGetDatum(reload), ObjectIdGetDatum(relid), Int64GetDatum(blocks)};
        bool nulls[lengthof(values)] = {0};

        tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
    }
    /* Locks on thousands of tables would not fit in the server's lock table. */
    relation_close(relation, AccessShareLock);
}

static ReturnSetInfo *begin_result(FunctionCallInfo fcinfo)
{
    ReturnSetInfo *result = (ReturnSetInfo *)fcinfo->resultinfo;
    MemoryContext caller;

    if (!result || !IsA(result, ReturnSetInfo) || !(result->allowedModes & SFRM_Materialize))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("set-valued function called in context that cannot accept a set"));
    caller = MemoryContextSwitchTo(result->econtext->ecxt_per_query_memory);
    if (get_call_result_type(fcinfo, NULL, &result->setDesc) != TYPEFUNC_COMPOSITE)
        elog(ERROR, "return type must be a row type");
    result->returnMode = SFRM_Materialize;
    result->setResult = tuplestore_begin_heap(true, false, work_mem);
    MemoryContextSwitchTo(caller);
    return result;
}

/* A table that is newer than the snapshot is left out: the stream has all of its rows. */
Datum pg_changelog_snapshot_tables(PG_FUNCTION_ARGS)
{
    ReturnSetInfo *result = begin_result(fcinfo);
    int settings_level = NewGUCNestLevel();
    Encoder *encoder = snapshot_encoder(PG_GETARG_ARRAYTYPE_P(0), NULL, NULL);
    Relation classes = table_open(RelationRelationId, AccessShareLock);
    SysScanDesc scan = systable_beginscan(classes, InvalidOid, false, GetActiveSnapshot(), 0, NULL);
    HeapTuple tuple;

    while ((tuple = systable_getnext(scan))) {
        Form_pg_class class = (Form_pg_class)GETSTRUCT(tuple);
        MemoryContext caller = MemoryContextSwitchTo(encoder->row_memory);

        CHECK_FOR_INTERRUPTS();
        if (is_streamed(class->oid, class))
            list_table(encoder, class->oid, result);
        MemoryContextSwitchTo(caller);
        MemoryContextReset(encoder->row_memory);
    }
    systable_endscan(scan);
    table_close(classes, AccessShareLock);
    AtEOXact_GUC(false, settings_level);
    MemoryContextDelete(encoder->memory);
    return (Datum)0;
}
