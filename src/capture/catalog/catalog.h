/*
 * The selected tables as the server's catalogs show them. It takes plain SELECTs that any role may
 * run, and no lock on a table.
 */
#ifndef CAPTURE_CATALOG_H
#define CAPTURE_CATALOG_H

#include "capture/catalog/numbering.h"
#include "capture/catalog/rows.h"
#include "server/plugin_options.h"

/* Why a table is selected. Each is a hash, which changes if rows may have gone unsent. */
typedef struct grounds {
    id_list publications; /* one for each that has the table; it is enough for one to last */
    uint32_t rule;        /* of their operations, row filters and column lists */
    /* Of the names that select it, and of the versions of the catalog rows that hold them. */
    uint32_t names;
    uint32_t name_versions;
} grounds;

typedef struct catalog_table {
    uint32_t id;
    uint32_t root_id;
    cl_buffer name; /* for people */
    int64_t blocks; /* when it was last analyzed */
    bool partitioned;
    bool filtered;    /* there are states in which it could take rows that the stream leaves out */
    bool has_inserts; /* so it can be copied */
    bool has_all_changes;
    grounds selected;

    const changelog_table *shape; /* as the plugin describes it */
    id_list unsent;               /* the ids of the columns that this leaves out */
    id_list excluded;             /* those of them that exclude-columns names */
    bool may_leak;                /* exclude-columns does not fit it, so the plugin would refuse */

    /* The rest is for pgoutput. */
    numbering columns;
    uint32_t primary_index; /* 0 if it has none */
    /* pgoutput sends its partitions' rows as its own, so it counts as a table that stores them. */
    bool stands_for_partitions;
    id_list parts; /* then, a hash for each partition, which changes if it loses rows unseen */
} catalog_table;

/* Zeroed is empty. */
typedef struct server_catalog {
    catalog_table *tables; /* in the order of their ids */
    size_t count;
    PGresult *type_parts; /* see TYPE_PARTS */
} server_catalog;

/* Replaces `found`, and takes the rows that it needs to keep. `stock` is for pgoutput. */
changelog_status catalog_build(server_catalog *found, catalog_rows *rows,
                               const plugin_options *options, bool stock, changelog_error *error);
/* NULL unless it is selected. */
const catalog_table *catalog_find(const server_catalog *found, uint32_t id);
void catalog_table_free(catalog_table *table);
void catalog_free(server_catalog *found);

#endif
