/* The value of a message, as Debezium's JSON converter writes it, apart from any schema. */
#ifndef DEBEZIUM_ENVELOPE_H
#define DEBEZIUM_ENVELOPE_H

#include "sink/debezium/rows.h"

/* `op` is c, r, u, d or t. `rescued`, as in rows_add, is about `after`, or a delete's `before`. */
void envelope_add_row(cl_buffer *out, row_writer *rows, changelog_change change, char op,
                      cl_buffer *rescued);
void envelope_add_message(cl_buffer *out, const message_options *source, changelog_change change);

#endif
