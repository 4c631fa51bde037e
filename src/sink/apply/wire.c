#include "sink/apply/wire.h"

#include <endian.h>

#include "lib/objects.h"

enum { BPCHAR_ID = 1042, VARCHAR_ID = 1043 };

wire_type wire_type_of(changelog_kind kind)
{
    static const wire_type types[] = {
        [CHANGELOG_KIND_OTHER] = {25, 1009},       [CHANGELOG_KIND_BOOL] = {16, 1000},
        [CHANGELOG_KIND_INT16] = {21, 1005},       [CHANGELOG_KIND_INT32] = {23, 1007},
        [CHANGELOG_KIND_INT64] = {20, 1016},       [CHANGELOG_KIND_FLOAT32] = {700, 1021},
        [CHANGELOG_KIND_FLOAT64] = {701, 1022},    [CHANGELOG_KIND_NUMERIC] = {1700, 1231},
        [CHANGELOG_KIND_TEXT] = {25, 1009},        [CHANGELOG_KIND_BYTEA] = {17, 1001},
        [CHANGELOG_KIND_UUID] = {2950, 2951},      [CHANGELOG_KIND_DATE] = {1082, 1182},
        [CHANGELOG_KIND_TIME] = {1083, 1183},      [CHANGELOG_KIND_TIMETZ] = {1266, 1270},
        [CHANGELOG_KIND_TIMESTAMP] = {1114, 1115}, [CHANGELOG_KIND_TIMESTAMPTZ] = {1184, 1185},
        [CHANGELOG_KIND_INTERVAL] = {1186, 1187},
    };

    return types[kind];
}

bool wire_fits(changelog_kind kind, uint32_t type_id)
{
    if (type_id == BPCHAR_ID || type_id == VARCHAR_ID)
        return wire_fits(kind, wire_type_of(CHANGELOG_KIND_TEXT).id);
    return wire_type_of(kind).id == type_id;
}

void wire_add_number(cl_buffer *out, uint64_t number, size_t size)
{
    uint64_t ordered = htobe64(number << (64 - 8 * size));

    memcpy(text_reserve(out, sizeof(ordered)), &ordered, sizeof(ordered));
    out->size += size;
}

int64_t wire_integer(const uint8_t *cell)
{
    uint64_t number = cell[WIRE_LENGTH_SIZE] & 0x80 ? UINT64_MAX : 0;

    for (size_t i = WIRE_LENGTH_SIZE; i < wire_cell_size(cell); i++)
        number = number << 8 | cell[i];
    return (int64_t)number;
}

static void add_numeric_head(cl_buffer *out, size_t groups, int64_t weight, unsigned sign,
                             size_t scale)
{
    wire_add_number(out, groups, 2);
    wire_add_number(out, (uint64_t)weight, 2);
    wire_add_number(out, sign, 2);
    wire_add_number(out, scale, 2);
}

/* A numeric is groups of four digits, counted from the point. The server trims those of zeros. */
static void add_numeric_text(cl_buffer *out, const char *text, size_t size)
{
    enum { NEGATIVE = 0x4000, NOT_A_NUMBER = 0xc000, INFINITE = 0xd000, MINUS_INFINITE = 0xf000 };
    bool is_negative = text[0] == '-';

    text += is_negative;
    size -= is_negative;
    if (text[0] == 'N' || text[0] == 'I') {
        unsigned infinite = is_negative ? MINUS_INFINITE : INFINITE;

        add_numeric_head(out, 0, 0, text[0] == 'N' ? NOT_A_NUMBER : infinite, 0);
        return;
    }

    const char *point = memchr(text, '.', size);
    size_t whole = point ? (size_t)(point - text) : size;
    size_t scale = point ? size - whole - 1 : 0;
    size_t whole_groups = (whole + 3) / 4;
    size_t groups = whole_groups + (scale + 3) / 4;

    add_numeric_head(out, groups, (int64_t)whole_groups - 1, is_negative ? NEGATIVE : 0, scale);
    for (int64_t at = (int64_t)whole - 4 * (int64_t)whole_groups; groups > 0; groups--) {
        unsigned group = 0;

        for (int64_t end = at + 4; at < end; at++) {
            int64_t place = at + (at >= (int64_t)whole);

            group = 10 * group + (place >= 0 && place < (int64_t)size ? text[place] - '0' : 0);
        }
        wire_add_number(out, group, 2);
    }
}

static void add_numeric(cl_buffer *out, changelog_value value)
{
    char room[64];
    size_t size = changelog_value_text(value, room, sizeof(room));

    if (size < sizeof(room)) {
        add_numeric_text(out, room, size);
        return;
    }

    CL_AUTO(cl_buffer) text = {0};
    text_set_value(&text, value);
    add_numeric_text(out, text.text, size);
}

static void add_interval(cl_buffer *out, changelog_value value)
{
    int32_t months, days;
    int64_t micros;
    const char *text;
    size_t size;

    if (!changelog_value_interval(value, &months, &days, &micros)) {
        changelog_value_bytes(value, &text, &size);
        months = days = text[0] == '-' ? INT32_MIN : INT32_MAX;
        micros = text[0] == '-' ? INT64_MIN : INT64_MAX;
    }
    wire_add_number(out, (uint64_t)micros, 8);
    wire_add_number(out, (uint32_t)days, 4);
    wire_add_number(out, (uint32_t)months, 4);
}

static void add_float(cl_buffer *out, changelog_value value, bool is_single)
{
    union {
        double number;
        uint64_t bits;
    } wide;

    changelog_value_double(value, &wide.number);

    union {
        float number;
        uint32_t bits;
    } single = {(float)wide.number};
    wire_add_number(out, is_single ? single.bits : wide.bits, is_single ? 4 : 8);
}

static void add_value(cl_buffer *out, changelog_kind kind, changelog_value value)
{
    const char *bytes;
    size_t size;
    int64_t micros;
    int32_t east;

    switch (kind) {
    case CHANGELOG_KIND_FLOAT32:
    case CHANGELOG_KIND_FLOAT64:
        add_float(out, value, kind == CHANGELOG_KIND_FLOAT32);
        break;
    case CHANGELOG_KIND_NUMERIC:
        add_numeric(out, value);
        break;
    case CHANGELOG_KIND_TIMETZ:
        changelog_value_timetz(value, &micros, &east);
        wire_add_number(out, (uint64_t)micros, 8);
        wire_add_number(out, -(uint32_t)east, 4);
        break;
    case CHANGELOG_KIND_INTERVAL:
        add_interval(out, value);
        break;
    default:
        changelog_value_bytes(value, &bytes, &size);
        text_add_bytes(out, bytes, size);
    }
}

/* The size of a kind that travels as its one integer, or 0. */
static size_t integer_size(changelog_kind kind)
{
    static const uint8_t sizes[CL_LAST_KIND + 1] = {
        [CHANGELOG_KIND_BOOL] = 1,      [CHANGELOG_KIND_INT16] = 2,      [CHANGELOG_KIND_INT32] = 4,
        [CHANGELOG_KIND_DATE] = 4,      [CHANGELOG_KIND_INT64] = 8,      [CHANGELOG_KIND_TIME] = 8,
        [CHANGELOG_KIND_TIMESTAMP] = 8, [CHANGELOG_KIND_TIMESTAMPTZ] = 8};

    return sizes[kind];
}

void wire_add_cell(cl_buffer *out, changelog_kind kind, changelog_value value)
{
    size_t start = out->size, size = integer_size(kind);

    if (value.vector->states[value.row] != CHANGELOG_VALUE) {
        wire_add_number(out, UINT32_MAX, WIRE_LENGTH_SIZE);
        return;
    }
    wire_add_number(out, size, WIRE_LENGTH_SIZE);
    if (size > 0) {
        wire_add_number(out, (uint64_t)value.vector->cells.lanes[0][value.row], size);
        return;
    }
    add_value(out, kind, value);

    uint32_t length = htobe32((uint32_t)(out->size - start - WIRE_LENGTH_SIZE));
    memcpy(out->data + start, &length, sizeof(length));
}
