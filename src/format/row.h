/*
 * The rules that turn the old and new values of a row into a change: which values are sent, which
 * columns count as changed, and which updates watch-columns drops. formats/frames.md states them.
 *
 * A client that has cells calls cl_row_change. The plugin has tuples, whose values are costly to
 * convert, so it calls cl_row_change_lazily with accessors of its own.
 */
#ifndef CL_ROW_H
#define CL_ROW_H

#include "format/builder.h"
#include "format/description.h"

enum { CL_ROLE_KEY = 1, CL_ROLE_WATCHED = 2 };

/* What the rules need to know about one table. */
typedef struct cl_row_rules {
    const uint8_t *roles; /* for each column */
    changelog_identity identity;
    bool has_key;
    bool changed_only; /* row-image=changed applies, which it does only to a table with a key */
    bool watching;
} cl_row_rules;

/*
 * `watched` has a flag for each column, or is NULL to keep every update. `roles` is room for a byte
 * per column, and must live as long as the result.
 */
cl_row_rules cl_row_rules_for(const cl_description *table, bool changed_only, const bool *watched,
                              uint8_t *roles);

/* Room for the cells of one change, so that no row needs an allocation. */
typedef struct cl_row_space {
    cl_cell before[CL_MAX_COLUMNS];
    cl_cell after[CL_MAX_COLUMNS];
    uint8_t bitmap[CL_MAX_COLUMNS / 8];
} cl_row_space;

/*
 * Completes a change whose `op` and `shape` are set and whose other fields are zero. Returns false
 * if watch-columns drops it. The change then points into `space` and to the strings of the cells.
 *
 * Each row has a cell per column. `old_cells` is NULL if the server sent no old row, and
 * `new_cells` is NULL for a delete. An out-of-line value that the server did not send is CL_ABSENT.
 */
bool cl_row_change(const cl_row_rules *rules, const cl_cell *old_cells, const cl_cell *new_cells,
                   cl_row_space *space, cl_change *change);

typedef enum cl_side { CL_OLD, CL_NEW } cl_side;

/*
 * A row whose values are read on demand. Where the new row lacks an out-of-line value that the old
 * row holds, the accessors must present the old value on both sides.
 */
typedef struct cl_lazy_row {
    const void *context;
    bool has_old;
    /* Whether the server did not send this out-of-line value. */
    bool (*is_absent)(const void *context, cl_side side, size_t column);
    /* Whether the new value, which is not absent, is known to equal the old one. */
    bool (*is_equal)(const void *context, size_t column);
    /* Fills in the cell for a value, which may be NULL or absent. */
    void (*convert)(const void *context, cl_side side, size_t column, cl_cell *cell);
} cl_lazy_row;

/* The rest is compiled into each caller, so that the compiler can inline the caller's accessors. */
#define CL_ALWAYS_INLINE static inline __attribute__((always_inline))

static inline changelog_old_row cl_old_row_of(const cl_row_rules *rules, changelog_op op,
                                              bool has_old)
{
    if (rules->identity == CHANGELOG_IDENTITY_FULL)
        return has_old ? CHANGELOG_OLD_EXACT : CHANGELOG_OLD_NONE;
    if (rules->identity == CHANGELOG_IDENTITY_NOTHING || !rules->has_key)
        return CHANGELOG_OLD_NONE;
    return has_old || op == CHANGELOG_UPDATE ? CHANGELOG_OLD_KEY : CHANGELOG_OLD_NONE;
}

static inline bool cl_old_row_has(changelog_old_row old_row, uint8_t role)
{
    return old_row == CHANGELOG_OLD_EXACT || (old_row == CHANGELOG_OLD_KEY && (role & CL_ROLE_KEY));
}

CL_ALWAYS_INLINE bool cl_row_may_differ(cl_lazy_row row, size_t column, bool old_is_known)
{
    /* The server omits a new value only if the update kept it. */
    if (row.is_absent(row.context, CL_NEW, column))
        return false;
    if (!old_is_known)
        return true;
    /* The server sends the old key only if it changed or is stored out of line. */
    return row.has_old && !row.is_equal(row.context, column);
}

CL_ALWAYS_INLINE bool cl_row_touches_watched(const cl_row_rules *rules, cl_lazy_row row,
                                             size_t columns)
{
    for (size_t i = 0; i < columns; i++)
        if ((rules->roles[i] & CL_ROLE_WATCHED) && cl_row_may_differ(row, i, true))
            return true;
    return false;
}

CL_ALWAYS_INLINE void cl_row_fill_update(cl_row_rules rules, cl_lazy_row row, cl_row_space *space,
                                         cl_change *change)
{
    size_t columns = change->shape->columns;
    changelog_old_row old_row = change->old_row;

    memset(space->bitmap, 0, (columns + 7) / 8);
    for (size_t i = 0; i < columns; i++) {
        bool old_is_known = cl_old_row_has(old_row, rules.roles[i]);
        bool differs = cl_row_may_differ(row, i, old_is_known);

        if (differs || !rules.changed_only || (rules.roles[i] & CL_ROLE_KEY))
            row.convert(row.context, CL_NEW, i, &space->after[i]);
        else
            space->after[i].tag = CL_ABSENT;
        if (!differs)
            continue;
        space->bitmap[i / 8] |= (uint8_t)(1 << i % 8);
        /* An old value is sent only if it differs; readers take the others from the new row. */
        if (old_is_known) {
            while (change->before_columns < i)
                space->before[change->before_columns++].tag = CL_ABSENT;
            row.convert(row.context, CL_OLD, i, &space->before[change->before_columns++]);
        }
    }
    change->changed = cl_bitmap_cell(space->bitmap, columns);
}

CL_ALWAYS_INLINE void cl_row_fill_delete(cl_row_rules rules, cl_lazy_row row, cl_row_space *space,
                                         cl_change *change)
{
    for (size_t i = 0, columns = change->shape->columns; i < columns; i++) {
        if (cl_old_row_has(change->old_row, rules.roles[i]) &&
            (!rules.changed_only || (rules.roles[i] & CL_ROLE_KEY))) {
            row.convert(row.context, CL_OLD, i, &space->before[i]);
            change->before_columns = i + 1;
        } else {
            space->before[i].tag = CL_ABSENT;
        }
    }
}

/* Does what cl_row_change does, and converts only the values that are sent. */
CL_ALWAYS_INLINE bool cl_row_change_lazily(const cl_row_rules *rules, cl_lazy_row row,
                                           cl_row_space *space, cl_change *change)
{
    size_t columns = change->shape->columns;

    change->before = space->before;
    if (change->op == CHANGELOG_DELETE) {
        change->old_row = cl_old_row_of(rules, CHANGELOG_DELETE, row.has_old);
        cl_row_fill_delete(*rules, row, space, change);
        return true;
    }
    change->after = space->after;
    if (change->op != CHANGELOG_UPDATE) {
        for (size_t i = 0; i < columns; i++)
            row.convert(row.context, CL_NEW, i, &space->after[i]);
        return true;
    }
    change->old_row = cl_old_row_of(rules, CHANGELOG_UPDATE, row.has_old);
    /* Without the whole old row any column may have changed, so the update is kept. */
    if (rules->watching && change->old_row == CHANGELOG_OLD_EXACT &&
        !cl_row_touches_watched(rules, row, columns))
        return false;
    cl_row_fill_update(*rules, row, space, change);
    return true;
}

#endif
