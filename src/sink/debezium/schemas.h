/* The schemas that Kafka Connect's JSON converter writes with schemas.enable=true. */
#ifndef DEBEZIUM_SCHEMAS_H
#define DEBEZIUM_SCHEMAS_H

#include "sink/debezium/rows.h"

/*
 * Each replaces `out` with the schema and the payload. It describes the key or the rows that were
 * rendered last.
 */
void schemas_wrap_key(cl_buffer *out, row_writer *rows, const cl_buffer *payload);
void schemas_wrap_row(cl_buffer *out, row_writer *rows, const cl_buffer *payload);
void schemas_wrap_message_key(cl_buffer *out, const cl_buffer *payload);
void schemas_wrap_message(cl_buffer *out, const cl_buffer *payload);

#endif
