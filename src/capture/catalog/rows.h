/* The queries that read the catalogs, and the rows that they give. */
#ifndef CAPTURE_CATALOG_ROWS_H
#define CAPTURE_CATALOG_ROWS_H

#include "server/query.h"

/* Each query's rows are in the order of their first column, which is an OID. */
typedef enum catalog_query {
    RELATIONS,    /* every table that is not temporary */
    PARENTS,      /* by table */
    ATTRIBUTES,   /* by table, and then in their order */
    INDEXES,      /* by table: those that can be a key */
    TYPES,        /* by a column's type: its base type, and then any element's */
    TYPE_PARTS,   /* by a column's type: the labels and attributes that its text depends on */
    PUBLICATIONS, /* all */
    MEMBERS,      /* of publications, by table or schema */
    CATALOG_QUERIES
} catalog_query;

enum {
    RELATION_SCHEMA = 1,
    RELATION_NAME,
    RELATION_SCHEMA_ID,
    RELATION_PARTITIONED,
    RELATION_UNLOGGED,
    RELATION_IS_PARTITION,
    RELATION_STORAGE,
    RELATION_IDENTITY,
    RELATION_BLOCKS,
    RELATION_OWNER,
    RELATION_NAME_VERSION,
    RELATION_VERSION,
    RELATION_LAST_COLUMN
};
enum { PARENT_ID = 1, PARENT_VERSION };
enum {
    ATTRIBUTE_NUMBER = 1,
    ATTRIBUTE_NAME,
    ATTRIBUTE_TYPE,
    ATTRIBUTE_MODIFIER,
    ATTRIBUTE_NOT_NULL,
    ATTRIBUTE_GENERATED,
    ATTRIBUTE_IDENTITY_ALWAYS,
    ATTRIBUTE_FILL_TEXT,
    ATTRIBUTE_FILL_BINARY,
    ATTRIBUTE_VERSION
};
enum { INDEX_COLUMNS = 1, INDEX_PRIMARY, INDEX_IDENTITY, INDEX_USABLE, INDEX_ID, INDEX_VERSION };
enum { TYPE_MODIFIER = 1, TYPE_NAME, TYPE_BENEATH, TYPE_BENEATH_MODIFIER, TYPE_BENEATH_NAME };
/* PART_LABEL is 0 for an attribute. Labels are in the order of their OIDs. */
enum { PART_LABEL = 1, PART_TEXT, PART_VERSION, PART_TYPE };
enum {
    PUBLICATION_NAME = 1,
    PUBLICATION_VERSION,
    PUBLICATION_HAS_ALL,
    PUBLICATION_VIA_ROOT,
    PUBLICATION_OPERATIONS,
    PUBLICATION_HAS_GENERATED
};
enum { PUBLISHES_INSERTS = 1, PUBLISHES_ALL = 15 };
enum { MEMBER_PUBLICATION = 1, MEMBER_ID, MEMBER_IS_SCHEMA, MEMBER_FILTERED, MEMBER_COLUMNS };

/* All must come from one snapshot. Zeroed is empty. */
typedef struct catalog_rows {
    PGresult *of[CATALOG_QUERIES];
} catalog_rows;

changelog_status catalog_send(session *db, catalog_query query, changelog_error *error);
/* Waits for all of them. The session must be in a transaction with one snapshot. */
changelog_status catalog_read(session *db, catalog_rows *rows, changelog_error *error);
/* Rows as of TYPES for any one type. If it is gone, they lead to the built-in type of that name. */
changelog_status catalog_read_type(session *db, uint32_t id, int32_t modifier, const char *builtin,
                                   PGresult **rows, changelog_error *error);
void catalog_rows_free(catalog_rows *rows);

/*
 * A cheap query for whether any of those rows has changed. Its one row tells PROBE_SIGNATURE, which
 * stays the same while they do, for one anchor. Pass the PROBE_ANCHOR of an earlier answer, or 0
 * for a new one. An anchor must not be kept for billions of transactions, and so has a life.
 */
changelog_status catalog_send_probe(session *db, uint32_t anchor, changelog_error *error);
#define ANCHOR_LIFE_MS (INT64_C(3600) * 1000)
enum { PROBE_SIGNATURE, PROBE_ANCHOR, PROBE_SNAPSHOT, PROBE_CLOCK, PROBE_MICROS };

typedef struct row_range {
    int first;
    int end;
} row_range;

/* The rows whose first column is `id`. */
row_range rows_of(const PGresult *result, uint32_t id);
/* Continues a hash over a field. */
uint32_t hash_field(uint32_t hash, const PGresult *result, int row, int column);

#endif
