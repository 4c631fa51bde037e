/* A table as pgoutput has announced it, and how its rows become changes. */
#ifndef PGOUTPUT_TABLE_H
#define PGOUTPUT_TABLE_H

#include "capture/pgoutput/inquiry.h"
#include "capture/pgoutput/options.h"
#include "capture/pgoutput/protocol.h"
#include "capture/repair/ledger.h"
#include "format/row.h"

/* The tag of a cell whose value cannot be had. CL_ABSENT would say that an update has kept it. */
#define CELL_UNKNOWN CL_TAG_COUNT
/* The cell of each wire_row that has this tag, and that the server never fills. */
#define UNKNOWN_SOURCE (CL_MAX_COLUMNS - 1)

/* A relation message, in UTF-8. */
typedef struct announcement {
    cl_relation relation;
    changelog_identity identity;
    size_t count;
    wire_column *columns;
    const char **type_names; /* for a user's type, that of its base type; otherwise "" */
    commit_mark txn;
    cl_arena memory;
} announcement;

/* A generated column that is not sent. Its cell in a wire_row follows those that are. */
typedef struct formula {
    uint32_t number; /* in the leaf */
    const char *type;
    bool is_usable;
    id_list inputs; /* indexes in a wire_row */
} formula;

/* What follows from an announcement. Zeroed is a table that is not selected. */
typedef struct translation {
    const changelog_table *shape;
    size_t *sources; /* for each column, its index in a wire_row */
    cl_row_rules rules;
    formula *formulas;
    size_t formula_count;
    struct formula_query *query; /* see generated.h; NULL if none is usable */
    cl_arena memory;
} translation;

typedef struct sent_table {
    uint32_t id;
    announcement said;
    bool is_translated; /* since the announcement */
    uint64_t turn;      /* the ledger's, as of the translation */
    numbering known;    /* as of the last translation that was sure */
    bool lacks_watched;
    translation made;
} sent_table;

/* What all tables of a stream draw on. */
typedef struct table_context {
    inquiry *ask;
    const stock_options *options;
    ledger *book;  /* may be NULL */
    uint64_t turn; /* the ledger's, when the transaction began */
    commit_mark txn;
} table_context;

/* Replaces `made`. `is_truncated` says that the next change is a truncate. */
changelog_status table_translate(const table_context *context, sent_table *table, bool is_truncated,
                                 changelog_error *error);
/* Tells the ledger that the table's next row is in a partition which it stands for. */
changelog_status table_note_partition(const table_context *context, const sent_table *table,
                                      uint32_t partition, changelog_error *error);
void sent_table_free(sent_table *table);

#endif
