/*
 * What a log has said of its tables: the latest description of each, and the names that it has had.
 * It reads only what is new, and keeps what it knows in the log's folder, to outlast retention.
 */
#ifndef SERVE_TABLES_H
#define SERVE_TABLES_H

#include <pthread.h>

#include "common/program/text.h"
#include "lib/catalog.h"

/* Zeroed, with `log` and `lock` set, is empty. Hold the lock, which is recursive, to use it. */
typedef struct table_index {
    const char *log;
    pthread_mutex_t lock;
    changelog_reader *reader;
    uint64_t position;
    void *leaves;       /* a tsearch tree, by id */
    cl_buffer versions; /* a description for each way in which a leaf or its columns were named */
    uint64_t changes;
    bool is_loaded;
    bool is_unsaved;
    uint64_t saved_position;
    int64_t saved_at;
} table_index;

changelog_status table_index_catch_up(table_index *index, changelog_error *error);
/* Makes sure that the versions include this description of the log's. */
changelog_status table_index_meet(table_index *index, const changelog_table *table,
                                  changelog_error *error);
changelog_status table_index_save(table_index *index, changelog_error *error);

static inline size_t table_index_count(const table_index *index)
{
    return index->versions.size / sizeof(changelog_table *);
}

static inline const changelog_table *table_index_version(const table_index *index, size_t number)
{
    return ((const changelog_table **)index->versions.data)[number];
}

typedef struct known_leaf {
    uint32_t id;
    uint32_t table_id;
    uint64_t order;               /* of the change that said so; 0 if none has */
    const changelog_table *table; /* retained; NULL once it has been dropped or detached */
    cl_buffer versions;           /* pointers to those of the index that are of this leaf */
} known_leaf;

/* Appends a copy of each known_leaf, by table, with the latest word on a table first. */
void table_index_list(const table_index *index, cl_buffer *leaves);
void table_index_free(table_index *index);

#endif
