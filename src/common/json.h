/* JSON strings. A byte that is not UTF-8 becomes the four characters \xNN. */
#ifndef CL_JSON_STRING_H
#define CL_JSON_STRING_H

#include "common/bounded_text.h"

typedef enum cl_json_style {
    CL_JSON_USUAL,
    /* Byte for byte as Java's Jackson writes it, so that a Kafka key hashes as Debezium's does. */
    CL_JSON_JACKSON
} cl_json_style;

void cl_put_json_styled(cl_text *out, cl_span text, cl_json_style style);
void cl_put_base64_string(cl_text *out, cl_span bytes);

static inline void cl_put_json_string(cl_text *out, cl_span text)
{
    cl_put_json_styled(out, text, CL_JSON_USUAL);
}

#endif
