/* The rows and keys of one table as JSON, in the format that the user chose. */
#ifndef DEBEZIUM_ROWS_H
#define DEBEZIUM_ROWS_H

#include "sink/debezium/types.h"
#include "state/description.h"

typedef enum value_format { FORMAT_DEBEZIUM, FORMAT_JSONL } value_format;

typedef struct message_options {
    const char *prefix; /* the name of the source */
    const char *database;
    value_format format;
    bool decimal_strings;
    bool no_truncates;
    bool schemas;
} message_options;

/* A schema, and the forms of the values that it is for. */
typedef struct cached_schema {
    cl_buffer forms;
    cl_buffer text;
} cached_schema;

typedef struct row_writer {
    const message_options *chosen;
    const changelog_table *table; /* retained */
    column_type *types;
    cl_buffer description; /* the header changelog.table */
    cl_buffer scratch;
    uint8_t *forms;     /* a value_form for each column of the last old row, and then of the new */
    uint8_t *key_forms; /* and for each of the last key */
    cached_schema key_schema, row_schema;
} row_writer;

typedef enum row_image { ROW_BEFORE, ROW_AFTER } row_image;

/* All zeros is a writer that has no table yet. */
void rows_use_table(row_writer *rows, const changelog_table *table, const message_options *chosen);
void rows_free(row_writer *rows);

/* Leaves `key` empty if the table has none, or the change does not tell it. */
void rows_set_key(row_writer *rows, cl_buffer *key, changelog_change change, row_image image);
/*
 * Appends a row in Debezium's types. An old row leaves out what is unknown. `rescued`, if not
 * NULL, is an open JSON array that gains the columns whose type could not hold their value.
 */
void rows_add(row_writer *rows, cl_buffer *out, changelog_change change, row_image image,
              cl_buffer *rescued);

#endif
