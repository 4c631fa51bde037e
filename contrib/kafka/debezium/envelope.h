/* The value of a message, as Debezium's JSON converter writes it without schemas. */
#ifndef KAFKA_ENVELOPE_H
#define KAFKA_ENVELOPE_H

#include "rows.h"

/* What every envelope's `source` names. */
typedef struct envelope_source {
    const char *prefix;
    const char *database;
} envelope_source;

/* `op` is c, r, u, d or t. `rescued`, as in rows_add, is about `after`, or a delete's `before`. */
void envelope_add_row(cl_buffer *out, const envelope_source *source, row_writer *rows,
                      changelog_change change, char op, cl_buffer *rescued);
void envelope_add_message(cl_buffer *out, const envelope_source *source, changelog_change change);

#endif
