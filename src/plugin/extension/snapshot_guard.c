/* Whether a table may be copied: by this user, and under this snapshot. */
#include "plugin/extension/snapshot.h"

#include "plugin/catalog_view.h"

#include "access/relation.h"
#include "catalog/pg_index.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

static const char *qualified_name(Oid relid)
{
    return quote_qualified_identifier(get_namespace_name(get_rel_namespace(relid)),
                                      get_rel_name(relid));
}

/* A row filter reads columns that are not sent, so grants on columns do not cover it. */
static bool may_select(Oid through, Relation relation, const Table *table)
{
    if (pg_class_aclcheck(through, GetUserId(), ACL_SELECT) == ACLCHECK_OK)
        return true;
    for (size_t i = 0; i < table->shape.columns; i++) {
        Form_pg_attribute stored =
            TupleDescAttr(RelationGetDescr(relation), table->columns[i].attribute);

        if (pg_attribute_aclcheck(through, get_attnum(through, NameStr(stored->attname)),
                                  GetUserId(), ACL_SELECT) != ACLCHECK_OK)
            return false;
    }
    return table->shape.columns > 0 && !table->filter;
}

static bool may_enter_schema(Oid relid)
{
    return DatumGetBool(DirectFunctionCall2(has_schema_privilege_id,
                                            ObjectIdGetDatum(get_rel_namespace(relid)),
                                            CStringGetTextDatum("USAGE")));
}

/* As in SQL, a partition can be read through any partitioned table above it. */
void snapshot_check_access(Relation relation, const Table *table)
{
    List *ancestry = table_ancestry(RelationGetRelid(relation));
    const char *role = quote_identifier(GetUserNameFromId(GetUserId(), false));
    Oid root = llast_oid(ancestry);
    Oid secured = InvalidOid;
    ListCell *cell;

    foreach (cell, ancestry) {
        Oid through = lfirst_oid(cell);

        if (!may_enter_schema(through) || !may_select(through, relation, table))
            continue;
        if (check_enable_rls(through, InvalidOid, true) != RLS_ENABLED)
            return;
        secured = through;
    }
    /* The stream knows no policies, so a copy that applied them would not match it. */
    if (OidIsValid(secured))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("row security may hide rows of table %s from role %s",
                       qualified_name(secured), role),
                errhint("Leave the table out with the option exclude-tables, or run: "
                        "ALTER ROLE %s BYPASSRLS;",
                        role));
    ereport(
        ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
        errmsg("permission denied for table %s", qualified_name(RelationGetRelid(relation))),
        errhint("Leave the table out with the option exclude-tables, or run: "
                "%sGRANT SELECT ON %s TO %s;",
                may_enter_schema(root)
                    ? ""
                    : psprintf("GRANT USAGE ON SCHEMA %s TO %s; ",
                               quote_identifier(get_namespace_name(get_rel_namespace(root))), role),
                qualified_name(root), role));
}

/* Each of these appends what a catalog's row means for the description. */
static void add_class(StringInfo out, void *row)
{
    Form_pg_class class = row;

    appendStringInfo(out, "%s %u %c,", quote_identifier(NameStr(class->relname)),
                     class->relnamespace, class->relreplident);
}

static void add_attribute(StringInfo out, void *row)
{
    Form_pg_attribute column = row;

    appendStringInfo(out, "%s %u %d %d,", quote_identifier(NameStr(column->attname)),
                     column->atttypid, column->atttypmod, column->attnotnull);
}

static void add_parent(StringInfo out, void *row)
{
    appendStringInfo(out, "%u,", ((Form_pg_inherits)row)->inhparent);
}

static void add_key(StringInfo out, void *row)
{
    Form_pg_index index = row;

    if (index->indisprimary || index->indisreplident)
        appendStringInfo(out, "%u,", index->indexrelid);
}

static const struct {
    const CatalogIndex *rows;
    void (*add)(StringInfo out, void *row);
} defining[] = {
    {&classes_by_id, add_class},
    {&attributes_by_table, add_attribute},
    {&parents_by_table, add_parent},
    {&indexes_by_table, add_key},
};

/* Without a snapshot, the present definition. */
static const char *definition(Oid relid, Snapshot snapshot)
{
    StringInfoData out;
    ListCell *row;

    initStringInfo(&out);
    for (size_t i = 0; i < lengthof(defining); i++)
        foreach (row, catalog_rows(*defining[i].rows, relid, snapshot))
            defining[i].add(&out, GETSTRUCT((HeapTuple)lfirst(row)));
    return out.data;
}

static void refuse_outdated(Oid relid)
{
    ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
            errmsg("table %s was truncated, rewritten or altered after the snapshot was taken",
                   qualified_name(relid)),
            errhint("Try again in a new transaction."));
}

Relation snapshot_open(Oid relid, Snapshot snapshot, bool may_be_gone)
{
    Relation relation = try_relation_open(relid, AccessShareLock);
    ListCell *cell;

    if (!relation && may_be_gone)
        return NULL;
    if (!relation)
        ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                errmsg("the table with OID %u no longer exists", relid));
    foreach (cell, table_ancestry(relid))
        if (strcmp(definition(lfirst_oid(cell), snapshot), definition(lfirst_oid(cell), NULL)) != 0)
            refuse_outdated(lfirst_oid(cell));
    return relation;
}

void snapshot_check_storage(Relation relation, Snapshot snapshot)
{
    Form_pg_class then = catalog_row(classes_by_id, RelationGetRelid(relation), snapshot);

    if (!then || then->relfilenode != relation->rd_rel->relfilenode)
        refuse_outdated(RelationGetRelid(relation));
}
