#include "plugin/catalog_view.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/pg_index.h"
#include "catalog/pg_inherits.h"
#include "utils/fmgroids.h"

const CatalogIndex classes_by_id = {RelationRelationId, ClassOidIndexId, Anum_pg_class_oid};
const CatalogIndex attributes_by_table = {AttributeRelationId, AttributeRelidNumIndexId,
                                          Anum_pg_attribute_attrelid};
const CatalogIndex indexes_by_table = {IndexRelationId, IndexIndrelidIndexId,
                                       Anum_pg_index_indrelid};
const CatalogIndex parents_by_table = {InheritsRelationId, InheritsRelidSeqnoIndexId,
                                       Anum_pg_inherits_inhrelid};

List *catalog_rows(CatalogIndex where, Oid key, Snapshot snapshot)
{
    Relation catalog = table_open(where.catalog, AccessShareLock);
    List *rows = NIL;
    ScanKeyData condition;
    SysScanDesc scan;
    HeapTuple tuple;

    ScanKeyInit(&condition, where.key, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(key));
    scan = systable_beginscan(catalog, where.index, true, snapshot, 1, &condition);
    while ((tuple = systable_getnext(scan)))
        rows = lappend(rows, heap_copytuple(tuple));
    systable_endscan(scan);
    table_close(catalog, AccessShareLock);
    return rows;
}

void *catalog_row(CatalogIndex where, Oid key, Snapshot snapshot)
{
    List *rows = catalog_rows(where, key, snapshot);

    return rows ? GETSTRUCT((HeapTuple)linitial(rows)) : NULL;
}

Form_pg_class catalog_table(Oid relid, Snapshot snapshot)
{
    Form_pg_class table = catalog_row(classes_by_id, relid, snapshot);

    if (!table || table->relpersistence == RELPERSISTENCE_TEMP || OidIsValid(table->relrewrite))
        return NULL;
    if (table->relkind != RELKIND_RELATION && table->relkind != RELKIND_PARTITIONED_TABLE)
        return NULL;
    return table;
}

Form_pg_class catalog_parent(Form_pg_class table, Snapshot snapshot)
{
    Form_pg_inherits link =
        table->relispartition ? catalog_row(parents_by_table, table->oid, snapshot) : NULL;

    return link ? catalog_table(link->inhparent, snapshot) : NULL;
}

Form_pg_class catalog_root(Form_pg_class table, Snapshot snapshot)
{
    for (Form_pg_class parent; (parent = catalog_parent(table, snapshot));)
        table = parent;
    return table;
}

Form_pg_namespace catalog_schema(Form_pg_class table, Snapshot snapshot)
{
    return catalog_row(
        (CatalogIndex){NamespaceRelationId, NamespaceOidIndexId, Anum_pg_namespace_oid},
        table->relnamespace, snapshot);
}

cl_relation catalog_relation(Form_pg_class table, Snapshot snapshot)
{
    Form_pg_namespace schema = catalog_schema(table, snapshot);

    return (cl_relation){table->oid, schema ? NameStr(schema->nspname) : "",
                         NameStr(table->relname)};
}
