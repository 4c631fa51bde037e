/* Pieces of JSON. */
#ifndef DEBEZIUM_JSON_H
#define DEBEZIUM_JSON_H

#include "common/program/text.h"

/* Escaped as Kafka's JSON converter does it, so that a key has the same bytes as Debezium's. */
void json_add_string(cl_buffer *out, const char *text, size_t size);
/* A NUL-terminated string; null for NULL. */
void json_add_name(cl_buffer *out, const char *name);
void json_add_integer(cl_buffer *out, int64_t number);
/* Between quotes. */
void json_add_base64(cl_buffer *out, const char *bytes, size_t size);
/* A comma, unless an object or array has just been opened. */
void json_separate(cl_buffer *out);
/* What precedes a member's value. */
void json_add_member(cl_buffer *out, const char *name);

/* As in JSON Lines. */
void json_add_value(cl_buffer *out, changelog_value value);

#endif
