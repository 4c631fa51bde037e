/* Pieces of JSON. */
#ifndef KAFKA_JSON_H
#define KAFKA_JSON_H

#include "buffer.h"

/* Escaped as Kafka's JSON converter does it, so that a key has the same bytes as Debezium's. */
void json_add_string(buffer *out, const char *text, size_t size);
/* A NUL-terminated string; null for NULL. */
void json_add_name(buffer *out, const char *name);
void json_add_integer(buffer *out, int64_t number);
/* Between quotes. */
void json_add_base64(buffer *out, const char *bytes, size_t size);
/* A comma, unless an object or array has just been opened. */
void json_separate(buffer *out);
/* What precedes a member's value. */
void json_add_member(buffer *out, const char *name);

/* As in JSON Lines. */
void json_add_value(buffer *out, changelog_value value);
void json_add_change(buffer *out, changelog_change change);

#endif
