#include "sink/debezium/schemas.h"

#include "sink/debezium/json.h"

/* clang-format off */
#define FIELD(type, optional, name) \
    "{\"type\":\"" type "\",\"optional\":" #optional ",\"field\":\"" name "\"}"
#define STRUCT(fields) "{\"type\":\"struct\",\"fields\":[" fields "]"

#define SOURCE STRUCT( \
    FIELD("string", false, "version") "," FIELD("string", false, "connector") "," \
    FIELD("string", false, "name") "," FIELD("int64", false, "ts_ms") "," \
    "{\"type\":\"string\",\"optional\":true,\"name\":\"io.debezium.data.Enum\",\"version\":1," \
    "\"parameters\":{\"allowed\":\"true,first,first_in_data_collection,last_in_data_collection," \
    "last,false,incremental\"},\"default\":\"false\",\"field\":\"snapshot\"}," \
    FIELD("string", false, "db") "," FIELD("string", true, "sequence") "," \
    FIELD("int64", true, "ts_us") "," FIELD("int64", true, "ts_ns") "," \
    FIELD("string", false, "schema") "," FIELD("string", false, "table") "," \
    FIELD("int64", true, "txId") "," FIELD("int64", true, "lsn") "," \
    FIELD("int64", true, "xmin") "," FIELD("string", true, "origin") "," \
    FIELD("int64", true, "origin_lsn")) \
    ",\"optional\":false,\"name\":\"io.debezium.connector.postgresql.Source\",\"version\":1," \
    "\"field\":\"source\"}," STRUCT( \
    FIELD("string", false, "id") "," FIELD("int64", false, "total_order") "," \
    FIELD("int64", false, "data_collection_order")) \
    ",\"optional\":true,\"name\":\"event.block\",\"version\":1,\"field\":\"transaction\"}"

#define AFTER_ROWS "," SOURCE "," FIELD("string", false, "op") "," FIELD("int64", true, "ts_ms") \
    "," FIELD("int64", true, "ts_us") "," FIELD("int64", true, "ts_ns") "],\"optional\":false"

#define MESSAGE_KEY STRUCT(FIELD("string", true, "prefix")) \
    ",\"optional\":false,\"name\":\"io.debezium.connector.postgresql.MessageKey\",\"version\":1}"

#define MESSAGE STRUCT( \
    FIELD("string", false, "op") "," FIELD("int64", true, "ts_ms") "," SOURCE "," \
    STRUCT(FIELD("string", true, "prefix") "," FIELD("bytes", true, "content")) \
    ",\"optional\":false,\"name\":\"io.debezium.connector.postgresql.Message\",\"version\":1," \
    "\"field\":\"message\"}") \
    ",\"optional\":false,\"name\":\"io.debezium.connector.postgresql.MessageValue\",\"version\":1}"

#define DECIMAL_FIELDS FIELD("int32", false, "scale") "," FIELD("bytes", false, "value")
#define POINT_FIELDS FIELD("double", false, "x") "," FIELD("double", false, "y") "," \
    FIELD("bytes", true, "wkb") "," FIELD("int32", true, "srid")
/* clang-format on */

#define DECIMAL "org.apache.kafka.connect.data.Decimal"

/* By a column_type's `name` or, before that, its `flavour`. Any other has Connect's own name. */
static const struct connect_type {
    const char *ours;
    const char *type;
    const char *name;
    const char *fields;
    const char *doc;
} connect_types[] = {
    {"float32", "float", NULL, NULL, NULL},
    {"float64", "double", NULL, NULL, NULL},
    {"decimal", "bytes", DECIMAL, NULL, NULL},
    {"decimal(19,2)", "bytes", DECIMAL, NULL, NULL},
    {"variable-decimal", "struct", "io.debezium.data.VariableScaleDecimal", DECIMAL_FIELDS,
     "Variable scaled decimal"},
    {"point", "struct", "io.debezium.data.geometry.Point", POINT_FIELDS, "Geometry (POINT)"},
    {"date", "int32", "io.debezium.time.Date", NULL, NULL},
    {"time-ms", "int32", "io.debezium.time.Time", NULL, NULL},
    {"time-us", "int64", "io.debezium.time.MicroTime", NULL, NULL},
    {"timetz", "string", "io.debezium.time.ZonedTime", NULL, NULL},
    {"timestamp-ms", "int64", "io.debezium.time.Timestamp", NULL, NULL},
    {"timestamp-us", "int64", "io.debezium.time.MicroTimestamp", NULL, NULL},
    {"timestamptz", "string", "io.debezium.time.ZonedTimestamp", NULL, NULL},
    {"interval-us", "int64", "io.debezium.time.MicroDuration", NULL, NULL},
    {"bits", "bytes", "io.debezium.data.Bits", NULL, NULL},
    {"uuid", "string", "io.debezium.data.Uuid", NULL, NULL},
    {"hstore", "string", "io.debezium.data.Json", NULL, NULL},
    {"json", "string", "io.debezium.data.Json", NULL, NULL},
    {"jsonb", "string", "io.debezium.data.Json", NULL, NULL},
    {"xml", "string", "io.debezium.data.Xml", NULL, NULL},
    {"ltree", "string", "io.debezium.data.Ltree", NULL, NULL},
};

static void add_parameters(cl_buffer *out, const column_type *type)
{
    if (type->convert == convert_decimal)
        text_format(out, ",\"parameters\":{\"scale\":\"%d\",\"connect.decimal.precision\":\"%d\"}",
                    numeric_scale(type->modifier), numeric_precision(type->modifier));
    else if (type->convert == convert_money)
        text_add(out, ",\"parameters\":{\"scale\":\"2\"}");
    else if (type->convert == convert_bits)
        text_format(out, ",\"parameters\":{\"length\":\"%d\"}",
                    type->modifier > 0 ? type->modifier : INT32_MAX);
}

/* Leaves the object open. */
static void add_type(cl_buffer *out, const column_type *type, bool is_optional)
{
    struct connect_type found = {.type = type->name};

    for (size_t i = 0; i < CL_LENGTH(connect_types); i++)
        if (strcmp(connect_types[i].ours, type->flavour ? type->flavour : type->name) == 0)
            found = connect_types[i];
    text_format(out, "{\"type\":\"%s\"", found.type);
    if (found.fields != NULL)
        text_format(out, ",\"fields\":[%s]", found.fields);
    text_format(out, ",\"optional\":%s", is_optional ? "true" : "false");
    if (found.name != NULL)
        text_format(out, ",\"name\":\"%s\",\"version\":1", found.name);
    if (found.doc != NULL)
        text_format(out, ",\"doc\":\"%s\"", found.doc);
    add_parameters(out, type);
}

static void add_field(cl_buffer *out, const row_writer *rows, size_t index, value_form form)
{
    const changelog_column *column = changelog_table_column(rows->table, index);
    const column_type *type = &rows->types[index];
    bool is_optional =
        form == FORM_ABSENT || !(changelog_column_flags(column) & CHANGELOG_COLUMN_NOT_NULL);

    json_separate(out);
    if (form == FORM_TEXT || form == FORM_BYTES) {
        add_type(out, &(column_type){.name = form == FORM_TEXT ? "string" : "bytes"}, is_optional);
    } else if (type->is_array) {
        text_add(out, "{\"type\":\"array\",\"items\":");
        add_type(out, type, true);
        text_format(out, "},\"optional\":%s", is_optional ? "true" : "false");
    } else {
        add_type(out, type, is_optional);
    }
    json_add_member(out, "field");
    json_add_name(out, changelog_column_name(column));
    text_add_char(out, '}');
}

static void add_name(cl_buffer *out, row_writer *rows, const char *suffix)
{
    rows->scratch.size = 0;
    text_format(&rows->scratch, "%s.%s.%s.%s", rows->chosen->prefix,
                changelog_table_schema(rows->table, CHANGELOG_REPORTED),
                changelog_table_name(rows->table, CHANGELOG_REPORTED), suffix);
    json_add_member(out, "name");
    json_add_name(out, text_string(&rows->scratch));
}

static void wrap(cl_buffer *out, cl_span schema, const cl_buffer *payload)
{
    out->size = 0;
    text_add(out, "{\"schema\":");
    text_add_bytes(out, (const char *)schema.data, schema.size);
    text_add(out, ",\"payload\":");
    text_add_bytes(out, payload->text, payload->size);
    text_add_char(out, '}');
}

/* Whether the schema is for other forms than these. It is then emptied, to be made again. */
static bool is_outdated(cached_schema *cache, cl_span forms)
{
    if (cache->text.size > 0 && cl_spans_equal(cl_buffer_span(&cache->forms), forms))
        return false;
    cache->text.size = cache->forms.size = 0;
    text_add_bytes(&cache->forms, (const char *)forms.data, forms.size);
    text_add(&cache->text, "{\"type\":\"struct\",\"fields\":[");
    return true;
}

void schemas_wrap_key(cl_buffer *out, row_writer *rows, const cl_buffer *payload)
{
    cl_buffer *schema = &rows->key_schema.text;
    size_t count;
    const size_t *key = changelog_table_key(rows->table, &count);

    if (is_outdated(&rows->key_schema, (cl_span){rows->key_forms, count})) {
        for (size_t i = 0; i < count; i++)
            add_field(schema, rows, key[i], rows->key_forms[i]);
        text_add(schema, "],\"optional\":false");
        add_name(schema, rows, "Key");
        text_add_char(schema, '}');
    }
    wrap(out, cl_buffer_span(schema), payload);
}

void schemas_wrap_row(cl_buffer *out, row_writer *rows, const cl_buffer *payload)
{
    cl_buffer *schema = &rows->row_schema.text;
    size_t count = changelog_table_column_count(rows->table);

    if (is_outdated(&rows->row_schema, (cl_span){rows->forms, 2 * count})) {
        for (row_image image = ROW_BEFORE; image <= ROW_AFTER; image++) {
            json_separate(schema);
            text_add(schema, "{\"type\":\"struct\",\"fields\":[");
            for (size_t i = 0; i < count; i++)
                add_field(schema, rows, i, rows->forms[image * count + i]);
            text_add(schema, "],\"optional\":true");
            add_name(schema, rows, "Value");
            text_format(schema, ",\"field\":\"%s\"}", image == ROW_AFTER ? "after" : "before");
        }
        text_add(schema, AFTER_ROWS);
        add_name(schema, rows, "Envelope");
        text_add(schema, ",\"version\":2}");
    }
    wrap(out, cl_buffer_span(schema), payload);
}

void schemas_wrap_message_key(cl_buffer *out, const cl_buffer *payload)
{
    wrap(out, cl_span_of(MESSAGE_KEY), payload);
}

void schemas_wrap_message(cl_buffer *out, const cl_buffer *payload)
{
    wrap(out, cl_span_of(MESSAGE), payload);
}
