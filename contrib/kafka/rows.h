/* The rows and keys of one table as JSON, in the format that the user chose. */
#ifndef KAFKA_ROWS_H
#define KAFKA_ROWS_H

#include "debezium/types.h"
#include "options.h"
#include "state/description.h"

typedef struct row_writer {
    const options *chosen;
    const changelog_table *table; /* retained */
    column_type *types;
    cl_buffer description; /* the header changelog.table */
    cl_buffer scratch;
} row_writer;

typedef enum row_image { ROW_BEFORE, ROW_AFTER } row_image;

/* All zeros is a writer that has no table yet. */
void rows_use_table(row_writer *rows, const changelog_table *table, const options *chosen);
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
