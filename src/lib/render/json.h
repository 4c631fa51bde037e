#ifndef CL_JSON_H
#define CL_JSON_H

#include "common/json.h"
#include "lib/render/text.h"

/* A C string as a JSON string, in the form that cl_render takes. */
void cl_put_json_name(cl_text *out, const void *name);
void cl_put_json_base64(cl_text *out, cl_span bytes);
void cl_put_json_timestamp(cl_text *out, int64_t micros, bool with_zone);
void cl_put_json_value(cl_text *out, changelog_value value, unsigned flags);

/* Renders, once, the parts of a line that depend only on the table. False when out of memory. */
bool cl_json_prepare_table(changelog_table *table);

/* `text` on one line if it is JSON, and otherwise as a JSON string. NULL when out of memory. */
const char *cl_json_sanitize(const char *text, cl_arena *arena);

#endif
