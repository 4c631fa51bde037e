#include "sink/debezium/types.h"

#include "sink/debezium/json.h"

#define PLACEHOLDER "__debezium_unavailable_value"
/* The name-based UUID of PLACEHOLDER. */
#define PLACEHOLDER_UUID "b68a35a7-17ad-35b3-af2a-ae46edb4545a"

enum {
    OID_BOX = 603,
    OID_MONEY = 790,
    OID_TIME = 1083,
    OID_TIMESTAMP = 1114,
    OID_BIT = 1560,
    OID_NUMERIC = 1700
};

static const struct {
    uint32_t oid;
    const char *name;
    json_converter *convert;
} built_in[] = {
    {16, "boolean", convert_bool},
    {17, "bytes", convert_bytea},
    {20, "int64", convert_integer},
    {21, "int16", convert_integer},
    {23, "int32", convert_integer},
    {26, "int64", convert_integer},
    {600, "point", convert_point},
    {700, "float32", convert_float},
    {701, "float64", convert_float},
    {OID_MONEY, "decimal(19,2)", convert_money},
    {1082, "date", convert_date},
    {OID_TIME, "time-us", convert_time},
    {OID_TIMESTAMP, "timestamp-us", convert_timestamp},
    {1184, "timestamptz", convert_timestamptz},
    {1186, "interval-us", convert_interval},
    {1266, "timetz", convert_timetz},
    {OID_BIT, "bits", convert_bits},
    {1562, "bits", convert_bits},
    {OID_NUMERIC, "decimal", convert_decimal},
    {2950, "uuid", convert_string},
};

static bool convert_money_string(cl_buffer *out, const char *text, int32_t modifier)
{
    (void)modifier;
    text_add_char(out, '"');
    for (; *text; text++)
        if (*text != '$' && *text != ',')
            text_add_char(out, *text);
    text_add_char(out, '"');
    return true;
}

/* An extension's types have no fixed OID. */
static bool is_named(const char *type_name, const char *name)
{
    const char *dot = strrchr(type_name, '.');

    return strcmp(dot ? dot + 1 : type_name, name) == 0;
}

static const char *flavour_of(const char *type_name)
{
    static const char *const flavours[] = {"json", "jsonb", "xml", "ltree"};

    for (size_t i = 0; i < CL_LENGTH(flavours); i++)
        if (is_named(type_name, flavours[i]))
            return flavours[i];
    return NULL;
}

static void choose(column_type *type, const char *name, json_converter *convert)
{
    type->name = name;
    type->convert = convert;
}

column_type type_of_column(const changelog_column *column, bool decimal_strings)
{
    uint32_t element = changelog_column_type_oid(column, CHANGELOG_TYPE_ELEMENT);
    const char *base_name = changelog_column_type_name(column, CHANGELOG_TYPE_BASE);
    /* Boxes are parted by semicolons, and int2vector and oidvector by spaces. */
    bool is_array = element != 0 && element != OID_BOX && strstr(base_name, "[]");
    changelog_type_level level = is_array ? CHANGELOG_TYPE_ELEMENT : CHANGELOG_TYPE_BASE;
    uint32_t oid = changelog_column_type_oid(column, level);
    column_type type = {"string", convert_string, changelog_column_type_modifier(column, level),
                        is_array, flavour_of(changelog_column_type_name(column, level))};

    for (size_t i = 0; i < CL_LENGTH(built_in); i++)
        if (built_in[i].oid == oid)
            choose(&type, built_in[i].name, built_in[i].convert);
    if (is_array && (oid == OID_TIME || oid == OID_TIMESTAMP))
        type.modifier = -1;

    if (decimal_strings && (oid == OID_NUMERIC || oid == OID_MONEY))
        choose(&type, "string", oid == OID_MONEY ? convert_money_string : convert_string);
    else if (oid == OID_NUMERIC && type.modifier < 0)
        choose(&type, "variable-decimal", convert_variable_decimal);
    else if ((oid == OID_TIME || oid == OID_TIMESTAMP) && counts_milliseconds(type.modifier))
        type.name = oid == OID_TIME ? "time-ms" : "timestamp-ms";
    else if (oid == OID_BIT && type.modifier == 1)
        choose(&type, "boolean", convert_bool);
    else if (is_named(changelog_column_type_name(column, level), "hstore"))
        choose(&type, "hstore", convert_hstore);
    return type;
}

void type_add_name(cl_buffer *out, const column_type *type)
{
    text_format(out, "\"%s", type->name);
    if (type->convert == convert_decimal)
        text_format(out, "(%d,%d)", numeric_precision(type->modifier),
                    numeric_scale(type->modifier));
    text_add(out, type->is_array ? "[]\"" : "\"");
}

static bool has_numbers_as_placeholder(const column_type *type)
{
    return type->is_array && (type->convert == convert_integer || type->convert == convert_date);
}

static void add_placeholder_element(cl_buffer *out, const column_type *type)
{
    if (type->convert == convert_bytea) {
        json_add_base64(out, PLACEHOLDER, strlen(PLACEHOLDER));
    } else if (type->convert == convert_hstore) {
        json_add_name(out, "{\"" PLACEHOLDER "\":\"" PLACEHOLDER "\"}");
    } else if (has_numbers_as_placeholder(type)) {
        for (const char *letter = PLACEHOLDER; *letter; letter++) {
            json_separate(out);
            json_add_integer(out, *letter);
        }
    } else if (type->is_array && strcmp(type->name, "uuid") == 0) {
        json_add_name(out, PLACEHOLDER_UUID);
    } else {
        json_add_name(out, PLACEHOLDER);
    }
}

static void add_placeholder(cl_buffer *out, const column_type *type)
{
    text_add(out, type->is_array ? "[" : "");
    add_placeholder_element(out, type);
    text_add(out, type->is_array ? "]" : "");
}

static bool add_converted(cl_buffer *out, const column_type *type, const char *text)
{
    size_t start = out->size;

    if (type->is_array ? convert_array(out, text, type->convert, type->modifier)
                       : type->convert(out, text, type->modifier))
        return true;
    out->size = start;
    text_add(out, "{\"text\":");
    json_add_name(out, text);
    text_add_char(out, '}');
    return false;
}

bool type_add_value(cl_buffer *out, const column_type *type, changelog_value value,
                    cl_buffer *scratch)
{
    changelog_state state = changelog_value_state(value);

    if (state == CHANGELOG_NULL) {
        text_add(out, "null");
        return true;
    }
    if (state != CHANGELOG_VALUE) {
        add_placeholder(out, type);
        return true;
    }
    if (changelog_value_is_raw(value)) {
        json_add_value(out, value);
        return false;
    }
    text_set_value(scratch, value);
    return add_converted(out, type, scratch->text);
}

value_form type_add_declared(cl_buffer *out, const column_type *type, changelog_value value,
                             cl_buffer *scratch)
{
    changelog_state state = changelog_value_state(value);
    bool is_string =
        type->convert == convert_string && (type->is_array || strcmp(type->name, "uuid") != 0);
    bool has_placeholder = is_string || type->convert == convert_bytea ||
                           type->convert == convert_hstore || has_numbers_as_placeholder(type);
    size_t start = out->size;

    if (state != CHANGELOG_VALUE && state != CHANGELOG_NULL && !has_placeholder) {
        json_add_name(out, PLACEHOLDER);
        return FORM_TEXT;
    }
    if (type_add_value(out, type, value, scratch))
        return state == CHANGELOG_NULL ? FORM_ABSENT : FORM_TYPED;
    out->size = start;
    text_set_value(scratch, value);
    if (changelog_value_is_raw(value)) {
        json_add_base64(out, scratch->text, scratch->size);
        return FORM_BYTES;
    }
    json_add_name(out, scratch->text);
    return FORM_TEXT;
}
