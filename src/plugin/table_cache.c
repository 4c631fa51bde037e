#include "plugin/table_cache.h"

#include "lib/ilist.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/memutils.h"

#define FEWEST_TO_SWEEP 64
#define STALE 0

typedef struct Entry {
    Oid relid;
    uint64 generation; /* the cache's when it was built, or STALE */
    uint64 invalidations;
    Oid storage;
    MemoryContext memory; /* NULL if the table is not sent */
    Table table;
} Entry;

/* Something besides the table itself that a description was made from. */
typedef struct Dependency {
    int32 cache; /* TYPEOID, or RELOID for a partitioned table */
    uint32 key;  /* the type's hash value, or the table's OID */
} Dependency;

struct TableCache {
    dlist_node node;
    MemoryContextCallback on_reset;
    MemoryContext memory;
    const Describer *describer;
    cl_builder *builder;
    HTAB *entries;
    Entry *latest;
    long sweep_at;

    uint64 generation; /* raising it makes every entry stale */
    HTAB *dependencies;
    uint64 dependencies_generation;
};

/* Invalidation callbacks cannot be removed, so they are registered once and serve this list. */
static dlist_head caches = DLIST_STATIC_INIT(caches);

static bool depends_on(TableCache *cache, int cache_id, uint32 key)
{
    return hash_search(cache->dependencies, &(Dependency){cache_id, key}, HASH_FIND, NULL) != NULL;
}

/* Callbacks can fire during any catalog access, so they only set marks. */
static void on_relation_change(Datum unused, Oid relid)
{
    dlist_iter each;

    dlist_foreach (each, &caches) {
        TableCache *cache = dlist_container(TableCache, node, each.cur);
        Entry *entry = hash_search(cache->entries, &relid, HASH_FIND, NULL);

        if (entry) {
            entry->generation = STALE;
            entry->invalidations++;
        }
        if (!OidIsValid(relid) || depends_on(cache, RELOID, relid))
            cache->generation++;
    }
}

/* Every CREATE TABLE changes pg_type, so only the types in use count. */
static void on_catalog_change(Datum unused, int cache_id, uint32 hash)
{
    dlist_iter each;

    dlist_foreach (each, &caches) {
        TableCache *cache = dlist_container(TableCache, node, each.cur);

        if (cache_id != TYPEOID || hash == 0 || depends_on(cache, TYPEOID, hash))
            cache->generation++;
    }
}

static void register_callbacks(void)
{
    static const int watched[] = {NAMESPACEOID, TYPEOID, ENUMOID, PUBLICATION_CACHES};
    static bool registered;

    if (registered)
        return;
    CacheRegisterRelcacheCallback(on_relation_change, 0);
    for (size_t i = 0; i < lengthof(watched); i++)
        CacheRegisterSyscacheCallback(watched[i], on_catalog_change, 0);
    registered = true;
}

static void unlist(void *cache)
{
    dlist_delete(&((TableCache *)cache)->node);
}

static HTAB *create_hash(const char *name, size_t key_size, size_t entry_size, MemoryContext memory)
{
    HASHCTL control = {.keysize = key_size, .entrysize = entry_size, .hcxt = memory};

    return hash_create(name, FEWEST_TO_SWEEP, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

TableCache *table_cache_create(const Describer *describer, cl_builder *builder)
{
    MemoryContext memory = CurrentMemoryContext;
    TableCache *cache = palloc(sizeof(TableCache));

    *cache = (TableCache){
        .on_reset = {.func = unlist, .arg = cache},
        .memory = memory,
        .describer = describer,
        .builder = builder,
        .entries = create_hash("pg_changelog tables", sizeof(Oid), sizeof(Entry), memory),
        .dependencies = create_hash("pg_changelog dependencies", sizeof(Dependency),
                                    sizeof(Dependency), memory),
        .sweep_at = FEWEST_TO_SWEEP,
        .generation = 1,
    };
    register_callbacks();
    dlist_push_head(&caches, &cache->node);
    MemoryContextRegisterResetCallback(memory, &cache->on_reset);
    return cache;
}

static void release(TableCache *cache, Entry *entry)
{
    cl_builder_forget(cache->builder, &entry->table.shape);
    if (entry->memory)
        MemoryContextDelete(entry->memory);
}

/* Unlike a syscache lookup, this leaves no negative entry behind for each dropped table. */
static bool relation_exists(Oid relid)
{
    Relation relation = RelationIdGetRelation(relid);

    if (relation)
        RelationClose(relation);
    return relation != NULL;
}

/* Runs whenever the cache has doubled, so its cost per table is constant. */
static void sweep_dropped(TableCache *cache)
{
    HASH_SEQ_STATUS scan;
    Entry *entry;

    cache->latest = NULL;
    hash_seq_init(&scan, cache->entries);
    while ((entry = hash_seq_search(&scan))) {
        if (entry->generation != cache->generation && !relation_exists(entry->relid)) {
            release(cache, entry);
            hash_search(cache->entries, &entry->relid, HASH_REMOVE, NULL);
        }
    }
    cache->sweep_at = Max(FEWEST_TO_SWEEP, 2 * hash_get_num_entries(cache->entries));
}

static void add_dependencies(TableCache *cache, List *types, List *ancestry)
{
    HASH_SEQ_STATUS scan;
    Dependency *old;
    ListCell *cell;

    /* In a new generation each entry is rebuilt, and adds its own again. */
    if (cache->dependencies_generation != cache->generation) {
        hash_seq_init(&scan, cache->dependencies);
        while ((old = hash_seq_search(&scan)))
            hash_search(cache->dependencies, old, HASH_REMOVE, NULL);
        cache->dependencies_generation = cache->generation;
    }
    foreach (cell, types) {
        Dependency type = {TYPEOID,
                           GetSysCacheHashValue1(TYPEOID, ObjectIdGetDatum(lfirst_oid(cell)))};

        hash_search(cache->dependencies, &type, HASH_ENTER, NULL);
    }
    for (int i = 1; i < list_length(ancestry); i++)
        hash_search(cache->dependencies, &(Dependency){RELOID, list_nth_oid(ancestry, i)},
                    HASH_ENTER, NULL);
}

static bool descriptions_are_equal(const cl_shape *a, const cl_shape *b)
{
    return a->description.size && a->description.size == b->description.size &&
           memcmp(a->description.data, b->description.data, a->description.size) == 0;
}

/* An error, such as a concurrent abort, leaves the entry stale and its new memory to the caller's.
 */
static void rebuild(TableCache *cache, Entry *entry, Relation relation, Oid storage)
{
    MemoryContext memory =
        AllocSetContextCreate(CurrentMemoryContext, "pg_changelog table", ALLOCSET_SMALL_SIZES);
    uint64 generation = cache->generation;
    uint64 invalidations = entry->invalidations;
    Table table;
    List *types =
        table_describe(cache->describer, relation, storage, &entry->table, memory, &table);

    add_dependencies(cache, types, table_ancestry(entry->relid));
    /* Most invalidations, such as those of ANALYZE, change nothing that a reader knows. */
    if (descriptions_are_equal(&entry->table.shape, &table.shape))
        cl_shape_move(&table.shape, &entry->table.shape);
    release(cache, entry);
    entry->table = table;
    entry->storage = storage;
    entry->memory = table.operations ? memory : NULL;
    if (entry->memory)
        MemoryContextSetParent(memory, cache->memory);
    entry->generation = entry->invalidations == invalidations ? generation : STALE;
}

Table *table_cache_get_stored_in(TableCache *cache, Relation relation, Oid storage)
{
    Oid relid = RelationGetRelid(relation);
    Entry *entry = cache->latest;

    if (!entry || entry->relid != relid)
        entry = hash_search(cache->entries, &relid, HASH_FIND, NULL);
    if (!entry) {
        if (hash_get_num_entries(cache->entries) >= cache->sweep_at)
            sweep_dropped(cache);
        entry = hash_search(cache->entries, &relid, HASH_ENTER, NULL);
        *entry = (Entry){.relid = relid, .generation = STALE};
    }
    if (entry->generation != cache->generation || entry->storage != storage)
        rebuild(cache, entry, relation, storage);
    cache->latest = entry;
    return &entry->table;
}
