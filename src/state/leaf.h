/* What a copy knows of each table, and of each leaf: the table or partition that stores rows. */
#ifndef STATE_LEAF_H
#define STATE_LEAF_H

#include "changelog.h"
#include "common/memory.h"

typedef struct column_role {
    bool is_current; /* all its changes are in the stream */
    bool identifies; /* it is in the key or, without one, is current */
} column_role;

/* A description, and what follows from it. Zeroed is none. */
typedef struct layout {
    const changelog_table *shape;
    size_t width;
    bool has_key;
    column_role *roles;
} layout;

void layout_free(layout *columns);

/* A table has such an entry too. Unless it is partitioned, it is its own only leaf. */
typedef struct leaf_entry {
    uint32_t id;
    struct leaf_entry *table; /* that its rows belong to */
    layout layout;
    bool has_beginning; /* the stream has shown it empty, and so has all its rows */
    bool may_have_rows;

    struct leaf_entry *first_leaf; /* of a table */
    struct leaf_entry *next_leaf;  /* of the same table */
    cl_buffer fills; /* of a table: what older rows of its leaves hold in added columns */
} leaf_entry;

/* Zeroed is empty. */
typedef struct leaf_set {
    void *by_id; /* a tsearch tree */
    leaf_entry **all;
    size_t count;
} leaf_set;

leaf_entry *leaf_find(const leaf_set *leaves, uint32_t id);
/* The new entry is a table of its own. `size` is that of a struct that begins with it. */
leaf_entry *leaf_add(leaf_set *leaves, uint32_t id, size_t size);
void leaf_move(leaf_entry *part, leaf_entry *table);
/* Removes the entries that `keeps` refuses, which it must not do to a table that has leaves. */
void leaf_set_sweep(leaf_set *leaves, bool (*keeps)(leaf_entry *part));
void leaf_set_free(leaf_set *leaves);

/* Steps through a table's own entry and then its leaves. */
static inline leaf_entry *leaf_after(const leaf_entry *table, const leaf_entry *part)
{
    return part == table ? table->first_leaf : part->next_leaf;
}

static inline bool leaf_has_beginning(const leaf_entry *part)
{
    return part->has_beginning || part->table->has_beginning;
}

/* Where the rows that a leaf holds get a column's value when it is described anew. */
typedef struct column_origin {
    size_t column;        /* of the previous description, or CHANGELOG_NO_COLUMN */
    changelog_value fill; /* for CHANGELOG_NO_COLUMN; it may be unknown */
} column_origin;

/* What older rows of a table's leaves hold in an added column: its fill in this description. */
typedef struct known_fill {
    int32_t column_id;
    const changelog_table *owner; /* retained */
} known_fill;

/* NULL after the last. */
const known_fill *leaf_fill_at(const leaf_entry *table, size_t index);
void leaf_add_fill(leaf_entry *table, known_fill fill);

/* A new array, with an origin for each column of the leaf's layout. */
column_origin *leaf_trace_columns(leaf_entry *part, const changelog_table *before);

#endif
