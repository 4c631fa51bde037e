#include "lib/arrow/type.h"

#include <stdio.h>

#define MOST_DIGITS 38
#define DAY INT64_C(86400000000)
/* The years 1 to 9999, counted from 2000. Python, Spark and Delta's statistics hold no others. */
#define FIRST_DAY (-730119)
#define LAST_DAY 2921939
#define ANY INT64_MIN, INT64_MAX, 0
#define MOMENTS FIRST_DAY *DAY, (LAST_DAY + 1) * DAY - 1, CHANGELOG_EPOCH_MICROS

const cl_arrow_layout *cl_arrow_layout_of(cl_arrow_kind kind)
{
    static const cl_arrow_layout layouts[] = {
        [CL_ARROW_STRING] = {"u", 0, ANY},
        [CL_ARROW_BINARY] = {"z", 0, ANY},
        [CL_ARROW_BOOL] = {"b", 1, ANY},
        [CL_ARROW_INT16] = {"s", 2, INT16_MIN, INT16_MAX, 0},
        [CL_ARROW_INT32] = {"i", 4, INT32_MIN, INT32_MAX, 0},
        [CL_ARROW_INT64] = {"l", 8, ANY},
        [CL_ARROW_FLOAT32] = {"f", 4, ANY},
        [CL_ARROW_FLOAT64] = {"g", 8, ANY},
        [CL_ARROW_DECIMAL] = {"d", 16, ANY},
        [CL_ARROW_UUID] = {"w:16", 16, ANY},
        [CL_ARROW_DATE] = {"tdD", 4, FIRST_DAY, LAST_DAY, CHANGELOG_EPOCH_DAYS},
        [CL_ARROW_TIME] = {"ttu", 8, 0, DAY - 1, 0},
        [CL_ARROW_TIMESTAMP] = {"tsu:", 8, MOMENTS},
        [CL_ARROW_TIMESTAMPTZ] = {"tsu:UTC", 8, MOMENTS},
    };

    return &layouts[kind];
}

void cl_arrow_format(cl_arrow_type type, char format[CL_ARROW_FORMAT_SIZE])
{
    if (type.is_list)
        snprintf(format, CL_ARROW_FORMAT_SIZE, "+l");
    else if (type.kind == CL_ARROW_DECIMAL)
        snprintf(format, CL_ARROW_FORMAT_SIZE, "d:%d,%d", type.precision, type.scale);
    else
        snprintf(format, CL_ARROW_FORMAT_SIZE, "%s", cl_arrow_layout_of(type.kind)->format);
}

/* PostgreSQL 15 allows a scale below 0 or above the precision. Most readers of Arrow do not. */
static cl_arrow_type numeric_type(int32_t modifier)
{
    int precision;
    int scale;

    if (modifier < 4)
        return (cl_arrow_type){.kind = CL_ARROW_STRING};
    precision = (modifier - 4) >> 16;
    scale = (((modifier - 4) & 0x7FF) ^ 0x400) - 0x400;
    precision = scale < 0 ? precision - scale : CL_MAX(precision, scale);
    if (precision < 1 || precision > MOST_DIGITS)
        return (cl_arrow_type){.kind = CL_ARROW_STRING};
    return (cl_arrow_type){CL_ARROW_DECIMAL, false, precision, CL_MAX(scale, 0)};
}

static cl_arrow_type array_type(const cl_column *column)
{
    static const struct {
        uint32_t oid;
        cl_arrow_kind kind;
    } elements[] = {
        {16, CL_ARROW_BOOL},      {20, CL_ARROW_INT64},       {21, CL_ARROW_INT16},
        {23, CL_ARROW_INT32},     {25, CL_ARROW_STRING},      {700, CL_ARROW_FLOAT32},
        {701, CL_ARROW_FLOAT64},  {1042, CL_ARROW_STRING},    {1043, CL_ARROW_STRING},
        {1082, CL_ARROW_DATE},    {1114, CL_ARROW_TIMESTAMP}, {1184, CL_ARROW_TIMESTAMPTZ},
        {1700, CL_ARROW_DECIMAL}, {2950, CL_ARROW_STRING},
    };
    const cl_type *element = &column->types[CHANGELOG_TYPE_ELEMENT];
    const char *bracket = strrchr(column->types[CHANGELOG_TYPE_BASE].name, '[');
    cl_arrow_type type = {.kind = CL_ARROW_STRING};

    /* int2vector has elements too, but another text form. */
    if (!bracket || strcmp(bracket, "[]") != 0)
        return type;
    for (size_t i = 0; i < CL_LENGTH(elements); i++) {
        if (elements[i].oid != element->oid)
            continue;
        type.kind = elements[i].kind;
        if (type.kind == CL_ARROW_DECIMAL)
            type = numeric_type(element->modifier);
        type.is_list = true;
    }
    return type;
}

cl_arrow_type cl_arrow_type_of(const cl_column *column, unsigned flags)
{
    static const cl_arrow_kind kinds[CL_LAST_KIND + 1] = {
        [CHANGELOG_KIND_BOOL] = CL_ARROW_BOOL,
        [CHANGELOG_KIND_INT16] = CL_ARROW_INT16,
        [CHANGELOG_KIND_INT32] = CL_ARROW_INT32,
        [CHANGELOG_KIND_INT64] = CL_ARROW_INT64,
        [CHANGELOG_KIND_FLOAT32] = CL_ARROW_FLOAT32,
        [CHANGELOG_KIND_FLOAT64] = CL_ARROW_FLOAT64,
        [CHANGELOG_KIND_BYTEA] = CL_ARROW_BINARY,
        [CHANGELOG_KIND_UUID] = CL_ARROW_UUID,
        [CHANGELOG_KIND_DATE] = CL_ARROW_DATE,
        [CHANGELOG_KIND_TIME] = CL_ARROW_TIME,
        [CHANGELOG_KIND_TIMESTAMP] = CL_ARROW_TIMESTAMP,
        [CHANGELOG_KIND_TIMESTAMPTZ] = CL_ARROW_TIMESTAMPTZ,
    };
    cl_arrow_kind kind = kinds[column->kind];

    if (column->kind == CHANGELOG_KIND_NUMERIC)
        return numeric_type(column->types[CHANGELOG_TYPE_BASE].modifier);
    if (column->kind == CHANGELOG_KIND_OTHER)
        return array_type(column);
    if (flags & CHANGELOG_DELTA_TYPES && (kind == CL_ARROW_UUID || kind == CL_ARROW_TIME))
        kind = CL_ARROW_STRING;
    return (cl_arrow_type){.kind = kind};
}
