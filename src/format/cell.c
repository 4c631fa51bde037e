#include "format/cell.h"

#include "common/utf8.h"

#define MICROS_PER_DAY INT64_C(86400000000)
#define MAX_SCALE 16383

const cl_kind_rules *cl_rules_of(changelog_kind kind)
{
    static const cl_kind_rules rules[CL_LAST_KIND + 1] = {
        [CHANGELOG_KIND_OTHER] = {.str = true, .bin = true},
        [CHANGELOG_KIND_BOOL] = {1, .range = {{0, 1}}},
        [CHANGELOG_KIND_INT16] = {1, .range = {{INT16_MIN, INT16_MAX}}},
        [CHANGELOG_KIND_INT32] = {1, .range = {{INT32_MIN, INT32_MAX}}},
        [CHANGELOG_KIND_INT64] = {1, .range = {{INT64_MIN, INT64_MAX}}},
        [CHANGELOG_KIND_FLOAT32] = {1, .range = {{0, UINT32_MAX}}},
        [CHANGELOG_KIND_FLOAT64] = {1, .range = {{INT64_MIN, INT64_MAX}}},
        [CHANGELOG_KIND_NUMERIC] = {2, .str = true,
                                    .range = {{INT64_MIN, INT64_MAX}, {0, MAX_SCALE}}},
        [CHANGELOG_KIND_TEXT] = {.str = true, .bin = true},
        [CHANGELOG_KIND_BYTEA] = {.bin = true},
        [CHANGELOG_KIND_UUID] = {.bin = true},
        [CHANGELOG_KIND_DATE] = {1, .range = {{INT32_MIN, INT32_MAX}}},
        [CHANGELOG_KIND_TIME] = {1, .range = {{0, MICROS_PER_DAY}}},
        [CHANGELOG_KIND_TIMETZ] = {2, .range = {{0, MICROS_PER_DAY}, {INT32_MIN, INT32_MAX}}},
        [CHANGELOG_KIND_TIMESTAMP] = {1, .range = {{INT64_MIN, INT64_MAX}}},
        [CHANGELOG_KIND_TIMESTAMPTZ] = {1, .range = {{INT64_MIN, INT64_MAX}}},
        [CHANGELOG_KIND_INTERVAL] = {3, .str = true,
                                     .range = {{INT64_MIN, INT64_MAX},
                                               {INT32_MIN, INT32_MAX},
                                               {INT32_MIN, INT32_MAX}}},
    };

    return &rules[kind];
}

static size_t skip_digits(cl_span text, size_t at)
{
    while (at < text.size && text.data[at] >= '0' && text.data[at] <= '9')
        at++;
    return at;
}

/* Readers print this text unquoted, in JSON and in SQL. */
static bool is_numeric_text(cl_span text)
{
    size_t first = text.size && text.data[0] == '-';
    size_t point = skip_digits(text, first);

    if (point == first)
        return cl_span_is(text, "NaN") || cl_span_is(text, "Infinity") ||
               cl_span_is(text, "-Infinity");
    if (text.data[first] == '0' && point > first + 1)
        return false;
    return point == text.size || (text.data[point] == '.' && point + 1 < text.size &&
                                  skip_digits(text, point + 1) == text.size);
}

bool cl_string_is_valid(changelog_kind kind, uint8_t tag, cl_span string)
{
    if (tag == CL_BIN)
        return cl_rules_of(kind)->bin &&
               (kind != CHANGELOG_KIND_UUID || string.size == CL_UUID_SIZE);
    if (kind == CHANGELOG_KIND_NUMERIC)
        return is_numeric_text(string);
    if (kind == CHANGELOG_KIND_INTERVAL)
        return cl_span_is(string, "infinity") || cl_span_is(string, "-infinity");
    return cl_rules_of(kind)->str && cl_is_utf8(string);
}

bool cl_cells_equal(const cl_cell *a, const cl_cell *b)
{
    if (a->tag != b->tag)
        return false;
    if (a->tag == CL_NUMBER)
        return a->number == b->number && a->more[0] == b->more[0] && a->more[1] == b->more[1];
    return !cl_is_string(a->tag) ||
           (a->size == b->size && (a->size == 0 || memcmp(a->bytes, b->bytes, a->size) == 0));
}

static void write_number(cl_buffer *out, changelog_kind kind, const cl_cell *cell)
{
    size_t lanes = cl_rules_of(kind)->lanes;

    if (kind == CHANGELOG_KIND_BOOL) {
        cl_pack_bool(out, cell->number);
    } else if (kind == CHANGELOG_KIND_FLOAT32) {
        cl_pack_float_bits(out, (uint32_t)cell->number);
    } else if (kind == CHANGELOG_KIND_FLOAT64) {
        cl_pack_double_bits(out, (uint64_t)cell->number);
    } else {
        if (lanes > 1)
            cl_pack_array(out, lanes);
        cl_pack_int(out, cell->number);
        for (size_t lane = 1; lane < lanes; lane++)
            cl_pack_int(out, cell->more[lane - 1]);
    }
}

void cl_cell_write(cl_buffer *out, changelog_kind kind, const cl_cell *cell)
{
    if (cell->tag == CL_NUMBER)
        write_number(out, kind, cell);
    else if (cell->tag == CL_STR)
        cl_pack_str(out, cl_cell_span(cell));
    else if (cell->tag == CL_BIN)
        cl_pack_bin(out, cl_cell_span(cell));
    else if (cell->tag == CL_NULL)
        cl_pack_nil(out);
    else
        cl_pack_array(out, 0);
}

/* `lanes` is how many the input offers. */
static cl_cell read_lanes(cl_cursor *in, changelog_kind kind, size_t lanes)
{
    const cl_kind_rules *rules = cl_rules_of(kind);
    cl_cell cell = cl_number(0);

    if (lanes != rules->lanes) {
        cl_malformed(in, "a value does not fit the type of its column");
        return cell;
    }
    for (size_t lane = 0; lane < lanes; lane++) {
        int64_t number =
            kind == CHANGELOG_KIND_BOOL      ? cl_read_bool(in)
            : kind == CHANGELOG_KIND_FLOAT32 ? (int64_t)cl_read_float_bits(in, CL_TOKEN_FLOAT)
            : kind == CHANGELOG_KIND_FLOAT64 ? (int64_t)cl_read_float_bits(in, CL_TOKEN_DOUBLE)
                                             : cl_read_int(in);

        if (number < rules->range[lane].low || number > rules->range[lane].high)
            cl_malformed(in, "a value is out of range for its column");
        else if (lane == 0)
            cell.number = number;
        else
            cell.more[lane - 1] = (int32_t)number;
    }
    return cell;
}

cl_cell cl_cell_read(cl_cursor *in, changelog_kind kind)
{
    cl_token token = cl_peek(in);
    size_t lanes = 1;

    if (cl_read_nil(in))
        return (cl_cell){.tag = CL_NULL};
    if (token == CL_TOKEN_STR || token == CL_TOKEN_BIN) {
        cl_cell cell = cl_string(token == CL_TOKEN_STR ? CL_STR : CL_BIN, cl_read_bytes(in));

        if (cl_string_is_valid(kind, cell.tag, cl_cell_span(&cell)))
            return cell;
        cl_malformed(in, "a value does not fit the type of its column");
        return (cl_cell){.tag = CL_ABSENT};
    }
    if (token == CL_TOKEN_ARRAY)
        lanes = cl_read_array(in, 0);
    return lanes ? read_lanes(in, kind, lanes) : (cl_cell){.tag = CL_ABSENT};
}

changelog_kind cl_kind_of_type(uint32_t type)
{
    /* PostgreSQL never changes the OIDs of its own types. */
    static const struct {
        uint32_t type;
        changelog_kind kind;
    } native[] = {
        {16, CHANGELOG_KIND_BOOL},          {21, CHANGELOG_KIND_INT16},
        {23, CHANGELOG_KIND_INT32},         {20, CHANGELOG_KIND_INT64},
        {700, CHANGELOG_KIND_FLOAT32},      {701, CHANGELOG_KIND_FLOAT64},
        {1700, CHANGELOG_KIND_NUMERIC},     {25, CHANGELOG_KIND_TEXT},
        {1043, CHANGELOG_KIND_TEXT}, /* varchar */
        {1042, CHANGELOG_KIND_TEXT}, /* char(n) */
        {17, CHANGELOG_KIND_BYTEA},         {2950, CHANGELOG_KIND_UUID},
        {1082, CHANGELOG_KIND_DATE},        {1083, CHANGELOG_KIND_TIME},
        {1266, CHANGELOG_KIND_TIMETZ},      {1114, CHANGELOG_KIND_TIMESTAMP},
        {1184, CHANGELOG_KIND_TIMESTAMPTZ}, {1186, CHANGELOG_KIND_INTERVAL},
    };

    for (size_t i = 0; i < CL_LENGTH(native); i++)
        if (native[i].type == type)
            return native[i].kind;
    return CHANGELOG_KIND_OTHER;
}
