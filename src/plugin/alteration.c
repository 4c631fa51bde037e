#include "plugin/alteration.h"

#include "plugin/catalog_view.h"

#include "catalog/pg_attrdef.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

static const CatalogIndex types_by_id = {TypeRelationId, TypeOidIndexId, Anum_pg_type_oid};

typedef struct Moments {
    Snapshot before;
    Snapshot now;
} Moments;

/* An update gives a row another address, so the addresses tell of any change. */
static bool rows_differ(CatalogIndex where, Oid key, Moments at)
{
    List *before = catalog_rows(where, key, at.before);
    List *now = catalog_rows(where, key, at.now);

    if (list_length(before) != list_length(now))
        return true;
    for (int i = 0; i < list_length(now); i++)
        if (!ItemPointerEquals(&((HeapTuple)list_nth(before, i))->t_self,
                               &((HeapTuple)list_nth(now, i))->t_self))
            return true;
    return false;
}

/* TRUNCATE and GRANT update the row in pg_class too, so here the fields must be compared. */
static bool class_differs(HeapTuple before, HeapTuple now)
{
    static const AttrNumber defining[] = {Anum_pg_class_relname,
                                          Anum_pg_class_relnamespace,
                                          Anum_pg_class_reloftype,
                                          Anum_pg_class_relowner,
                                          Anum_pg_class_relam,
                                          Anum_pg_class_reltablespace,
                                          Anum_pg_class_relpersistence,
                                          Anum_pg_class_relrowsecurity,
                                          Anum_pg_class_relforcerowsecurity,
                                          Anum_pg_class_relreplident,
                                          Anum_pg_class_reloptions};
    Relation classes = RelationIdGetRelation(RelationRelationId);
    TupleDesc fields = RelationGetDescr(classes);
    bool differs = false;

    for (size_t i = 0; i < lengthof(defining) && !differs; i++) {
        Form_pg_attribute field = TupleDescAttr(fields, defining[i] - 1);
        bool was_null;
        bool is_null;
        Datum was = heap_getattr(before, defining[i], fields, &was_null);
        Datum is = heap_getattr(now, defining[i], fields, &is_null);

        differs = was_null != is_null ||
                  (!is_null && !datumIsEqual(was, is, field->attbyval, field->attlen));
    }
    RelationClose(classes);
    return differs;
}

static bool schema_differs(Form_pg_class table, Moments at)
{
    Form_pg_namespace before = catalog_schema(table, at.before);
    Form_pg_namespace now = catalog_schema(table, at.now);

    return !before || !now || before->nspowner != now->nspowner ||
           strcmp(NameStr(before->nspname), NameStr(now->nspname)) != 0;
}

/* Built-in types never change, and so are left out. */
static List *add_type(List *types, Oid type)
{
    return type >= FirstNormalObjectId ? list_append_unique_oid(types, type) : types;
}

static List *add_column_types(List *types, Oid relid, Snapshot now)
{
    ListCell *row;

    foreach (row, catalog_rows(attributes_by_table, relid, now))
        types = add_type(types, ((Form_pg_attribute)GETSTRUCT((HeapTuple)lfirst(row)))->atttypid);
    return types;
}

static List *add_inner_types(List *types, Form_pg_type type, Snapshot now)
{
    switch (type->typtype) {
    case TYPTYPE_DOMAIN:
        return add_type(types, type->typbasetype);
    case TYPTYPE_RANGE:
        return add_type(types, get_range_subtype(type->oid));
    case TYPTYPE_MULTIRANGE:
        return add_type(types, get_multirange_range(type->oid));
    case TYPTYPE_COMPOSITE:
        return add_column_types(types, type->typrelid, now);
    default:
        return add_type(types, type->typelem);
    }
}

static bool types_differ(Form_pg_class table, Moments at)
{
    const CatalogIndex labels = {EnumRelationId, EnumTypIdSortOrderIndexId, Anum_pg_enum_enumtypid};
    List *types = add_column_types(add_type(NIL, table->reloftype), table->oid, at.now);

    for (int i = 0; i < list_length(types); i++) {
        Oid id = list_nth_oid(types, i);
        Form_pg_type type = catalog_row(types_by_id, id, at.now);

        CHECK_FOR_INTERRUPTS();
        if (!type || rows_differ(types_by_id, id, at) || rows_differ(labels, id, at) ||
            rows_differ(attributes_by_table, type->typrelid, at))
            return true;
        types = add_inner_types(types, type, at.now);
    }
    return false;
}

bool table_was_altered(Oid relid, Snapshot before, Snapshot now)
{
    const CatalogIndex parts[] = {
        attributes_by_table,
        indexes_by_table,
        parents_by_table,
        {AttrDefaultRelationId, AttrDefaultIndexId, Anum_pg_attrdef_adrelid},
        {ConstraintRelationId, ConstraintRelidTypidNameIndexId, Anum_pg_constraint_conrelid},
        {TriggerRelationId, TriggerRelidNameIndexId, Anum_pg_trigger_tgrelid},
        {RewriteRelationId, RewriteRelRulenameIndexId, Anum_pg_rewrite_ev_class},
    };
    Moments at = {before, now};
    List *was = catalog_rows(classes_by_id, relid, before);
    List *is = catalog_rows(classes_by_id, relid, now);
    Form_pg_class table;

    if (!was || !is)
        return false;
    if (class_differs(linitial(was), linitial(is)))
        return true;
    for (size_t i = 0; i < lengthof(parts); i++)
        if (rows_differ(parts[i], relid, at))
            return true;
    table = (Form_pg_class)GETSTRUCT((HeapTuple)linitial(is));
    return schema_differs(table, at) || types_differ(table, at);
}
