/* What the plugin knows about one stored table: its description, and what to send of it. */
#ifndef PG_CHANGELOG_TABLE_H
#define PG_CHANGELOG_TABLE_H

#include "plugin/options.h"
#include "plugin/publication.h"
#include "plugin/value.h"

#include "format/row.h"

typedef struct Column {
    ValueType type;
    int attribute; /* its index in the stored tuple */
} Column;

typedef struct Table {
    Operations operations; /* those to send; if none, the other fields are unset */
    RowFilter *filter;     /* may be NULL */
    cl_shape shape;
    Column *columns;
    Bitmapset *excluded; /* indexes in the stored tuple */
    cl_row_rules rules;
    bool lacks_watched; /* watch-columns names a column that is missing, and a warning was given */
} Table;

/* What describing a table draws on. */
typedef struct Describer {
    const Options *options;
    Settings *pinned;
    List *present_exclusions; /* see exclusions_resolve */
} Describer;

/*
 * Describes a table as the catalogs show it now; `former` is zeroed the first time. The result goes
 * into `memory`, and waste into the current memory context. Returns the OIDs of the types that the
 * description names.
 */
List *table_describe(const Describer *describer, Relation relation, Oid storage,
                     const Table *former, MemoryContext memory, Table *table);

/* The table's OID, and then those of the partitioned tables above it. */
List *table_ancestry(Oid relid);
cl_lineage table_lineage(List *ancestry);

#endif
