/* For partitions.h: the partitions of one table in the target, beside those of the outline. */
#ifndef APPLY_TREE_H
#define APPLY_TREE_H

#include "sink/apply/target.h"

/* The columns of a tree's `rows`. The last is SQL. */
enum { PART_SCHEMA, PART_NAME, ABOVE_SCHEMA, ABOVE_NAME, PART_BOUNDS, PART_IS_LEAF, DETACHING };

/* Set the first two fields, and call tree_read. The lowest partitions come first. */
typedef struct held_tree {
    target *copy;
    copied_table *table;
    PGresult *rows;
    struct held_part {
        copied_table *leaf; /* or NULL */
        const definition *wanted;
        bool differs; /* from that, in its bounds or its parent */
    } * parts;
    int count;
} held_tree;

void held_tree_free(held_tree *tree);
const definition *tree_outlined(const target *copy, uint32_t id);
/* Whether the source's latest look has the partition under this table. */
bool tree_has_bounds(const target *copy, uint32_t id, uint32_t table_id);
table_name tree_place_above(const target *copy, const copied_table *table, const definition *part);
changelog_status tree_create(target *copy, const copied_table *table, const definition *part,
                             const table_name *name, changelog_error *error);
changelog_status tree_try_to_create(target *copy, const copied_table *table, const definition *part,
                                    const table_name *name, bool *is_done, changelog_error *error);
void tree_place_leaf(target *copy, copied_table *leaf, const table_name *name);
/* The server quotes a number or not, by its type, and the target's type may be wider. */
bool are_same_bounds(const char *a, const char *b);
bool is_default_partition(const definition *part);
const char *tree_text(const held_tree *tree, int row, int column);
table_name tree_place(const held_tree *tree, int row, int schema);
const definition *tree_outlined_by_name(const target *copy, table_name name);
changelog_status tree_read(held_tree *tree, changelog_error *error);
bool tree_holds(const held_tree *tree, const definition *part);
void tree_add_attaching(const held_tree *tree, const definition *part, table_name place,
                        cl_buffer *sql);
/* `detaching` is SQL that must come first. */
changelog_status tree_drop_if_empty(target *copy, table_name place, const char *detaching,
                                    changelog_error *error);
/* Attaches those that apply has, and that are not in the tree. */
changelog_status tree_attach_all(target *copy, copied_table *table, changelog_error *error);

#endif
