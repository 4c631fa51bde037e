/* Keeps each table's description until the catalogs change it, and no longer than the table lives.
 */
#ifndef PG_CHANGELOG_TABLE_CACHE_H
#define PG_CHANGELOG_TABLE_CACHE_H

#include "plugin/table.h"

typedef struct TableCache TableCache;

/* It lives until the current memory context ends, whether by an error or not. */
TableCache *table_cache_create(const Describer *describer, cl_builder *builder);

/* The result lives until the next call. During a rewrite, `storage` is the transient table's. */
Table *table_cache_get_stored_in(TableCache *cache, Relation relation, Oid storage);

static inline Table *table_cache_get(TableCache *cache, Relation relation)
{
    return table_cache_get_stored_in(cache, relation, relation_storage(relation));
}

#endif
