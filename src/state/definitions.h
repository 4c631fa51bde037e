/*
 * What a copy needs to know beyond the tables' descriptions: types, partitions and sequences.
 * Capture keeps them in three files of the log, which formats/definitions.md specifies.
 */
#ifndef STATE_DEFINITIONS_H
#define STATE_DEFINITIONS_H

#include "common/program/text.h"

/* Each is `capture/tables` with one of these. */
#define TYPES_SUFFIX ".types1"
#define TABLES_SUFFIX ".list1"
#define SEQUENCES_SUFFIX ".sequences1"
/* What a table's record has for such a partition key. */
#define KEY_WITH_EXPRESSION "?"
/* Smaller OIDs are the server's own. */
#define FIRST_USER_OID 16384

typedef enum definition_kind {
    DEFINES_POSITION = '@',
    DEFINES_ARRAY = 'a',
    DEFINES_COMPOSITE = 'c',
    DEFINES_DOMAIN = 'd',
    DEFINES_ENUM = 'e',
    DEFINES_MULTIRANGE = 'm',
    DEFINES_RANGE = 'r',
    DEFINES_FOREIGN_TYPE = 'x', /* no CREATE TYPE of ours could make it */
    DEFINES_PART = '+',         /* a label, attribute or parent of the record before it */
    DEFINES_TABLE = 't',
    DEFINES_SEQUENCE = 's'
} definition_kind;

typedef struct definition {
    definition_kind kind;
    uint32_t id;
    const char *schema;
    const char *name;
    uint32_t uses; /* the id of what it is built on */
    int64_t number;
    const char *text;
    const char *more;
} definition;

/* Zeroed is empty. The records are in the order of their ids, and point into `bytes`. */
typedef struct definitions {
    cl_buffer bytes;
    definition *all;
    size_t count;
} definitions;

/* A string that is NULL counts as empty. */
void definition_write(cl_buffer *bytes, const definition *record);
/* Replaces the set with a copy of `bytes`. False if they are malformed. */
bool definitions_load(definitions *set, cl_span bytes);
void definitions_free(definitions *set);

/* The first record with the id, or NULL. */
const definition *definitions_find(const definitions *set, uint32_t id);
/* The record after a type's last part. */
const definition *definitions_end_of(const definitions *set, const definition *type);
bool definitions_equal(const definitions *a, const definitions *b);
bool definition_equals(const definition *a, const definition *b);

#endif
