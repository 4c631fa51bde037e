/* Which of Debezium's types a column has, and its values in that type. See docs/kafka.md. */
#ifndef DEBEZIUM_TYPES_H
#define DEBEZIUM_TYPES_H

#include "sink/debezium/convert.h"

typedef struct column_type {
    const char *name; /* of an element, in an array */
    json_converter *convert;
    int32_t modifier;
    bool is_array;
    const char *flavour; /* json, jsonb, xml or ltree, which a schema tells from other strings */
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

/* What a schema must say of a value. Connect would read a value of another type as 0, or fail. */
typedef enum value_form { FORM_TYPED, FORM_ABSENT, FORM_TEXT, FORM_BYTES } value_form;

/* As type_add_value, but what the type cannot hold goes as plain text or bytes. */
value_form type_add_declared(cl_buffer *out, const column_type *type, changelog_value value,
                             cl_buffer *scratch);

#endif
