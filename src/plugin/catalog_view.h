/* Rows of the catalogs as a given snapshot sees them. A NULL snapshot is the present. */
#ifndef PG_CHANGELOG_CATALOG_VIEW_H
#define PG_CHANGELOG_CATALOG_VIEW_H

#include "plugin/compat.h"

#include "common/selection.h"

#include "catalog/pg_namespace.h"

/* A catalog, and an index of it that begins with an OID. */
typedef struct CatalogIndex {
    Oid catalog;
    Oid index;
    AttrNumber key; /* that column's number in the catalog */
} CatalogIndex;

extern const CatalogIndex classes_by_id;
extern const CatalogIndex attributes_by_table;
extern const CatalogIndex indexes_by_table;
extern const CatalogIndex parents_by_table;

/* Copies of the tuples that have this key, in the index's order. */
List *catalog_rows(CatalogIndex where, Oid key, Snapshot snapshot);
/* The fixed part of the first of them, or NULL. */
void *catalog_row(CatalogIndex where, Oid key, Snapshot snapshot);

/* NULL unless it is a table that can be in the stream. */
Form_pg_class catalog_table(Oid relid, Snapshot snapshot);
/* The partitioned table that it is a partition of, or NULL. */
Form_pg_class catalog_parent(Form_pg_class table, Snapshot snapshot);
Form_pg_class catalog_root(Form_pg_class table, Snapshot snapshot);
Form_pg_namespace catalog_schema(Form_pg_class table, Snapshot snapshot);
/* The names are in the database's encoding. */
cl_relation catalog_relation(Form_pg_class table, Snapshot snapshot);

#endif
