/* Which of Debezium's types a column has, and its values in that type. See docs/kafka.md. */
#ifndef KAFKA_TYPES_H
#define KAFKA_TYPES_H

#include "convert.h"

typedef struct column_type {
    const char *name; /* of an element, in an array */
    converter *convert;
    int32_t modifier;
    bool is_array;
} column_type;

column_type type_of_column(const changelog_column *column, bool decimal_strings);
/* As a JSON string, such as "decimal(12,2)[]". */
void type_add_name(cl_buffer *out, const column_type *type);

/*
 * Appends a value in any state; unchanged and unknown give the placeholder. Returns false if the
 * type could not hold it, so that it went as {"text":...} or {"base64":...}.
 */
bool type_add_value(cl_buffer *out, const column_type *type, changelog_value value,
                    cl_buffer *scratch);

#endif
