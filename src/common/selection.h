/* Lists of tables and columns, read and matched the same way by the plugin and the library. */
#ifndef CL_SELECTION_H
#define CL_SELECTION_H

#include "common/error.h"
#include "common/memory.h"

typedef struct cl_relation {
    uint32_t id;
    const char *schema;
    const char *name;
} cl_relation;

/* A table followed by the partitioned tables above it. A filter on any of them covers it. */
typedef struct cl_lineage {
    const cl_relation *relations;
    size_t count;
} cl_lineage;

typedef struct cl_pattern {
    struct cl_pattern *next;
    /* Unquoted, and with a NUL for each wildcard, so that a quoted * is an ordinary character. */
    const char *text;
    size_t size;
    bool wild;
    /* What else the same bytes may spell, if their encoding is not known. It matches too. */
    const struct cl_pattern *other_reading;
} cl_pattern;

typedef struct cl_entry {
    struct cl_entry *next;
    cl_pattern *schema; /* NULL for any */
    cl_pattern *table;
    cl_pattern *columns;
    const char *spelled; /* the table as the user typed it */
} cl_entry;

typedef enum cl_list_form {
    CL_LIST_NAMES,  /* a, "B" */
    CL_LIST_TABLES, /* public.orders, sales.* */
    CL_LIST_COLUMNS /* public.users(password, ssn*) */
} cl_list_form;

/* An empty text gives a NULL list. A failure's message is a clause that says what is wrong where.
 */
changelog_status cl_list_parse(const char *text, cl_list_form form, cl_arena *arena,
                               const cl_entry **list, changelog_error *error);
/* A sentence that shows what the form accepts. */
const char *cl_list_hint(cl_list_form form);

bool cl_pattern_matches(const cl_pattern *pattern, const char *name);
bool cl_entry_covers(const cl_entry *entry, cl_lineage lineage);
/* Whether it names its table without a wildcard. */
bool cl_entry_is_literal(const cl_entry *entry);
/* The first of the names that the entry's columns match and that is not marked, or NULL. */
const char *cl_entry_unmarked_column(const cl_entry *entry, const char *const *names, size_t count,
                                     const bool *marks);
bool cl_list_covers(const cl_entry *list, cl_lineage lineage);

/*
 * Sets `marks[i]` for each of the table's columns that the list names, and clears the others.
 * Returns the first name without a wildcard that the table lacks, or NULL.
 */
const char *cl_list_mark_columns(const cl_entry *list, cl_lineage lineage, const char *const *names,
                                 size_t count, bool *marks);

#define CL_MISSING_EXCLUSION_HINT                                                                  \
    "A misspelled or renamed column would leak. Correct the name, or end it with * to allow for "  \
    "tables without it."
#define CL_EXCLUDED_KEY_HINT                                                                       \
    "Changes need the key to identify their rows. Leave it in, or exclude the whole table."

typedef struct cl_selection {
    const cl_entry *tables; /* NULL for all */
    const cl_entry *exclude_tables;
    const cl_entry *exclude_columns;
    const cl_entry *watch_columns;
} cl_selection;

bool cl_selection_wants(const cl_selection *selection, cl_lineage lineage);

/*
 * Marks the columns that the table's updates are watched for. Returns false if every update must be
 * delivered: the table is not watched, or `*missing` is a watched name that matches no column.
 */
bool cl_selection_watches(const cl_selection *selection, cl_lineage lineage,
                          const char *const *names, size_t count, bool *marks,
                          const cl_pattern **missing);

#define CL_SPELLED_SIZE 160
/* The pattern with * for its wildcards, cut to fit. */
const char *cl_pattern_spell(const cl_pattern *pattern, char text[CL_SPELLED_SIZE]);

#endif
