/* Small questions about a table's description and its values. */
#ifndef STATE_DESCRIPTION_H
#define STATE_DESCRIPTION_H

#include <string.h>

#include "changelog.h"

/* Whether changes are reported under another table than the one that stores them. */
static inline bool table_has_leaf(const changelog_table *table)
{
    return changelog_table_id(table, CHANGELOG_LEAF) !=
           changelog_table_id(table, CHANGELOG_REPORTED);
}

/* The table that a change is reported under, also for DDL. */
static inline uint32_t change_table_id(changelog_change change)
{
    const changelog_table *table = changelog_change_table(change);

    return table ? changelog_table_id(table, CHANGELOG_REPORTED)
                 : changelog_batch_ddl_id(change.batch, CHANGELOG_REPORTED);
}

/* Whether the leaf that it describes is partitioned itself, and so has no rows of its own. */
static inline bool table_stores_nothing(const changelog_table *table)
{
    return changelog_table_is_partitioned(table) && changelog_table_storage(table) == 0;
}

/* The description that a change comes with, also for DDL. NULL if there is none. */
static inline const changelog_table *change_description(changelog_change change)
{
    const changelog_table *table = changelog_change_table(change);

    return table ? table : changelog_batch_ddl_table(change.batch);
}

/* The leaf that a change concerns, which for DDL may be a partitioned table. */
static inline uint32_t change_leaf_id(changelog_change change)
{
    const changelog_table *shape = change_description(change);

    if (shape != NULL)
        return changelog_table_id(shape, CHANGELOG_LEAF);
    if (changelog_batch_ddl(change.batch, CHANGELOG_DDL_PARTITION_TABLE) != NULL)
        return changelog_batch_ddl_id(change.batch, CHANGELOG_LEAF);
    return changelog_batch_ddl_id(change.batch, CHANGELOG_REPORTED);
}

/* Whether it is DDL with this action. */
static inline bool change_is(changelog_change change, const char *action)
{
    const char *own = changelog_batch_ddl(change.batch, CHANGELOG_DDL_ACTION);

    return own != NULL && strcmp(own, action) == 0;
}

static inline bool descriptions_are_equal(const changelog_table *a, const changelog_table *b)
{
    size_t a_size, b_size;
    const void *a_bytes = changelog_table_bytes(a, &a_size);
    const void *b_bytes = changelog_table_bytes(b, &b_size);

    return a == b || (a_size == b_size && memcmp(a_bytes, b_bytes, a_size) == 0);
}

static inline bool has_column_flag(const changelog_table *shape, unsigned flag)
{
    for (size_t i = 0; i < changelog_table_column_count(shape); i++)
        if (changelog_column_flags(changelog_table_column(shape, i)) & flag)
            return true;
    return false;
}

static inline const char *table_column_name(const changelog_table *table, size_t column)
{
    return changelog_column_name(changelog_table_column(table, column));
}

/* NULL if there is none. */
static inline const changelog_column *table_column_with_id(const changelog_table *table, int32_t id)
{
    for (size_t i = 0; i < changelog_table_column_count(table); i++)
        if (changelog_column_id(changelog_table_column(table, i)) == id)
            return changelog_table_column(table, i);
    return NULL;
}

static inline bool columns_include(const size_t *columns, size_t count, size_t column)
{
    for (size_t i = 0; i < count; i++)
        if (columns[i] == column)
            return true;
    return false;
}

static inline bool table_key_has(const changelog_table *table, size_t column)
{
    size_t count;
    const size_t *key = changelog_table_key(table, &count);

    return columns_include(key, count, column);
}

/* By how many rows so many changes of one kind make a table grow. */
static inline int64_t rows_gained(changelog_op op, size_t count)
{
    if (op == CHANGELOG_INSERT || op == CHANGELOG_SNAPSHOT)
        return (int64_t)count;
    return op == CHANGELOG_DELETE ? -(int64_t)count : 0;
}

/* Whether the stream holds the value, or says that it is NULL. */
static inline bool value_is_known(changelog_value value)
{
    changelog_state state = changelog_value_state(value);

    return state == CHANGELOG_VALUE || state == CHANGELOG_NULL;
}

#endif
