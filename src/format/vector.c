#include "format/vector.h"

#include "common/utf8.h"
#include "format/decimal_float.h"
#include "format/string_vector.h"

enum { FORM_LIST, FORM_PACKED, FORM_DECIMAL_FLOATS };

/* Packing never pays below the first number of rows and always does above the second. */
#define FEWEST_PACKED_ROWS 3
#define MOST_LISTED_ROWS 12

/* The cells of a column lie far apart, and the rows of a large frame do not fit into the cache. */
#define ROWS_AHEAD 32

/* A column taken apart: a tag for each row, and the numbers and strings without gaps. */
typedef struct parts {
    int64_t *tags;
    int64_t *lanes[CL_MAX_LANES];
    size_t number_count;
    cl_span *strings;
    size_t string_count;
} parts;

static bool is_float(changelog_kind kind)
{
    return kind == CHANGELOG_KIND_FLOAT32 || kind == CHANGELOG_KIND_FLOAT64;
}

static void write_list(cl_buffer *out, changelog_kind kind, const cl_cell *const *rows,
                       size_t count, size_t column)
{
    cl_pack_array(out, 1 + count);
    cl_pack_int(out, FORM_LIST);
    for (size_t row = 0; row < count; row++)
        cl_cell_write(out, kind, &rows[row][column]);
}

static bool take_apart(cl_encoder *encoder, size_t lanes, const cl_cell *const *rows, size_t count,
                       size_t column, parts *result)
{
    int64_t *numbers = cl_encoder_alloc(encoder, (1 + lanes) * count * sizeof(int64_t));
    parts into = {.tags = numbers, .strings = cl_encoder_alloc(encoder, count * sizeof(cl_span))};

    if (!numbers || !into.strings)
        return false;
    for (size_t lane = 0; lane < lanes; lane++)
        into.lanes[lane] = numbers + (1 + lane) * count;
    for (size_t row = 0; row < count; row++) {
        const cl_cell *cell = &rows[row][column];

        if (row + ROWS_AHEAD < count)
            __builtin_prefetch(&rows[row + ROWS_AHEAD][column].tag);
        into.tags[row] = cell->tag;
        if (cell->tag == CL_NUMBER && lanes) {
            into.lanes[0][into.number_count] = cell->number;
            if (lanes > 1)
                into.lanes[1][into.number_count] = cell->more[0];
            if (lanes > 2)
                into.lanes[2][into.number_count] = cell->more[1];
            into.number_count++;
        } else if (cl_is_string(cell->tag)) {
            into.strings[into.string_count++] = cl_cell_span(cell);
        }
    }
    *result = into;
    return true;
}

static bool write_decimal_floats(cl_encoder *encoder, changelog_kind kind, const parts *column,
                                 size_t count)
{
    int64_t *integers = cl_encoder_alloc(encoder, column->number_count * sizeof(*integers));
    int exponent =
        integers ? cl_floats_to_decimals(kind, column->lanes[0], column->number_count, integers)
                 : -1;

    if (exponent < 0)
        return false;
    cl_pack_array(encoder->out, 4);
    cl_pack_int(encoder->out, FORM_DECIMAL_FLOATS);
    cl_integers_write(encoder, column->tags, count);
    cl_pack_int(encoder->out, exponent);
    cl_integers_write(encoder, integers, column->number_count);
    return true;
}

static void write_packed(cl_encoder *encoder, changelog_kind kind, const cl_cell *const *rows,
                         size_t count, size_t index)
{
    size_t lanes = cl_rules_of(kind)->lanes;
    parts column;

    if (!take_apart(encoder, lanes, rows, count, index, &column))
        return;
    if (column.number_count == 0)
        lanes = 0;
    if (lanes && is_float(kind) && !(encoder->without & CL_WITHOUT_DECIMAL_FLOATS) &&
        write_decimal_floats(encoder, kind, &column, count))
        return;
    cl_pack_array(encoder->out, 3 + lanes);
    cl_pack_int(encoder->out, FORM_PACKED);
    cl_integers_write(encoder, column.tags, count);
    if (column.string_count)
        cl_strings_write(encoder, column.strings, column.string_count);
    else
        cl_pack_nil(encoder->out);
    for (size_t lane = 0; lane < lanes; lane++)
        cl_integers_write(encoder, column.lanes[lane], column.number_count);
}

/* Keeps the shorter of two encodings that were written one after the other. */
static void keep_shorter(cl_buffer *out, size_t first, size_t second)
{
    size_t second_size = out->size - second;

    if (second_size < second - first) {
        memmove(out->data + first, out->data + second, second_size);
        out->size = first + second_size;
    } else {
        out->size = second;
    }
}

void cl_vector_write(cl_encoder *encoder, changelog_kind kind, const cl_cell *const *rows,
                     size_t count, size_t column)
{
    const cl_cell *first = &rows[0][column];
    cl_buffer *out = encoder->out;
    size_t begin = out->size;
    size_t same = 1;

    while (same < count && cl_cells_equal(first, &rows[same][column]))
        same++;
    if (same == count) {
        /* A number with several lanes is an array, and would be taken for a form. */
        if (count > 1 && first->tag == CL_NUMBER && cl_rules_of(kind)->lanes > 1)
            write_list(out, kind, rows, 1, column);
        else
            cl_cell_write(out, kind, first);
    } else if (count < FEWEST_PACKED_ROWS || (encoder->without & CL_WITHOUT_PACKING)) {
        write_list(out, kind, rows, count, column);
    } else {
        size_t packed_end;

        write_packed(encoder, kind, rows, count, column);
        packed_end = out->size;
        /* A list takes at most the packed bytes' worth again, so only short ones are tried. */
        if (count <= MOST_LISTED_ROWS && packed_end - begin < 64 * count) {
            write_list(out, kind, rows, count, column);
            keep_shorter(out, begin, packed_end);
        }
    }
}

cl_cell cl_vector_get(const cl_vector *vector, size_t row)
{
    cl_cell cell = {.tag = vector->tags[row]};

    if (cl_is_string(cell.tag))
        return cl_string(cell.tag, vector->strings[row]);
    if (vector->lanes[0])
        cell.number = vector->lanes[0][row];
    for (size_t lane = 1; lane < CL_MAX_LANES && vector->lanes[lane]; lane++)
        cell.more[lane - 1] = (int32_t)vector->lanes[lane][row];
    return cell;
}

void cl_vector_set(cl_vector *vector, size_t row, const cl_cell *cell)
{
    bool number = cell->tag == CL_NUMBER;

    vector->tags[row] = cell->tag;
    if (vector->strings)
        vector->strings[row] = cl_is_string(cell->tag) ? cl_cell_span(cell) : (cl_span){0};
    for (size_t lane = 0; lane < CL_MAX_LANES && vector->lanes[lane]; lane++)
        vector->lanes[lane][row] = !number ? 0 : lane ? cell->more[lane - 1] : cell->number;
}

static bool allocate(cl_cursor *in, changelog_kind kind, size_t count, cl_arena *arena,
                     cl_vector *vector)
{
    const cl_kind_rules *rules = cl_rules_of(kind);
    size_t string_size = rules->str || rules->bin ? sizeof(cl_span) : 0;
    int64_t *block =
        cl_cursor_alloc(in, arena, count * (rules->lanes * sizeof(int64_t) + string_size + 1));

    *vector = (cl_vector){.kind = kind};
    if (!block)
        return false;
    for (size_t lane = 0; lane < rules->lanes; lane++, block += count)
        vector->lanes[lane] = block;
    if (string_size)
        vector->strings = (cl_span *)block;
    vector->tags = (uint8_t *)block + count * string_size;
    return true;
}

bool cl_vector_repeat(cl_cursor *in, changelog_kind kind, size_t count, const cl_cell *cell,
                      cl_arena *arena, cl_vector *vector)
{
    if (!allocate(in, kind, count, arena, vector))
        return false;
    cl_vector_set(vector, 0, cell);
    memset(vector->tags, cell->tag, count);
    for (size_t lane = 0; lane < CL_MAX_LANES && vector->lanes[lane]; lane++)
        for (size_t row = 1; row < count; row++)
            vector->lanes[lane][row] = vector->lanes[lane][0];
    for (size_t row = 1; vector->strings && row < count; row++)
        vector->strings[row] = vector->strings[0];
    if (cl_is_string(cell->tag))
        vector->repeated_bytes = (uint64_t)(count - 1) * cell->size;
    return true;
}

size_t cl_count_tag(const uint8_t *tags, size_t count, uint8_t tag)
{
    size_t found = 0;

    /* A sum of single bytes takes the fewest vector instructions. */
    for (size_t first = 0; first < count; first += 240) {
        uint8_t some = 0;

        for (size_t row = first; row < CL_MIN(count, first + 240); row++)
            some = (uint8_t)(some + (tags[row] == tag));
        found += some;
    }
    return found;
}

/* Reads the tags, and counts the rows of each. */
static bool read_tags(cl_cursor *in, cl_arena *scratch, size_t count, uint8_t *tags,
                      size_t tagged[CL_TAG_COUNT])
{
    const int64_t *wide;

    if (cl_peek(in) == CL_TOKEN_INT) {
        size_t tag = (size_t)cl_read_uint(in, CL_TAG_COUNT - 1);

        memset(tags, (int)tag, count);
        tagged[tag] = count;
        return !in->fault;
    }
    if (!(wide = cl_indexes_read(in, scratch, count, CL_TAG_COUNT)))
        return false;
    for (size_t row = 0; row < count; row++)
        tags[row] = (uint8_t)wide[row];
    for (size_t tag = 0; tag < CL_TAG_COUNT; tag++)
        tagged[tag] = cl_count_tag(tags, count, (uint8_t)tag);
    return true;
}

/*
 * Moves the `used` values at the front of a lane to the rows that hold numbers. It has no branch,
 * since NULLs come at random.
 */
static void spread(int64_t *lane, const uint8_t *tags, size_t count, size_t used)
{
    for (size_t row = count; row > used;) {
        bool holds = tags[--row] == CL_NUMBER;

        used -= holds;
        lane[row] = lane[used] & -(int64_t)holds;
    }
}

static bool read_lane(cl_cursor *in, cl_arena *scratch, cl_vector *vector, size_t lane, size_t used)
{
    int64_t low = cl_rules_of(vector->kind)->range[lane].low;
    int64_t high = cl_rules_of(vector->kind)->range[lane].high;

    return cl_integers_read(in, scratch, vector->lanes[lane], used) &&
           (low == INT64_MIN || cl_integers_within(vector->lanes[lane], used, low, high) ||
            cl_malformed(in, "a value is out of range for its column"));
}

/* A quick look that is enough for most vectors. */
static bool are_plainly_valid(changelog_kind kind, uint8_t tag, const cl_strings *strings)
{
    size_t odd = 0;

    if (kind == CHANGELOG_KIND_TEXT || kind == CHANGELOG_KIND_OTHER)
        return tag == CL_BIN || cl_ascii_length(strings->joined) == strings->joined.size;
    if (kind != CHANGELOG_KIND_UUID || tag != CL_BIN)
        return kind == CHANGELOG_KIND_BYTEA && tag == CL_BIN;
    for (size_t i = 0; i < strings->entry_count; i++)
        odd |= strings->entries[i].size ^ CL_UUID_SIZE;
    return odd == 0;
}

/* Checks the rows that have the tag. Rows share entries, so each entry is judged once. */
static bool check_strings(cl_cursor *in, cl_arena *scratch, const cl_vector *vector, size_t count,
                          uint8_t tag, const cl_strings *strings)
{
    bool *valid = cl_cursor_alloc(in, scratch, strings->entry_count);

    if (!valid)
        return false;
    for (size_t i = 0; i < strings->entry_count; i++)
        valid[i] = cl_string_is_valid(vector->kind, tag, strings->entries[i]);
    for (size_t row = 0, next = 0; row < count; next += cl_is_string(vector->tags[row++]))
        if (vector->tags[row] == tag &&
            !valid[strings->indexes ? (size_t)strings->indexes[next] : next])
            return cl_malformed(in, "a value does not fit the type of its column");
    return true;
}

/* As spread does for a lane. */
static void spread_strings(cl_span *strings, const uint8_t *tags, size_t count, size_t used)
{
    for (size_t row = count; row > used;) {
        bool holds = cl_is_string(tags[--row]);

        used -= holds;
        strings[row] = strings[used & -(size_t)holds];
        strings[row].size &= -(size_t)holds;
    }
}

static bool read_strings(cl_cursor *in, cl_arena *scratch, cl_vector *vector, size_t count,
                         const size_t tagged[CL_TAG_COUNT])
{
    size_t used = tagged[CL_STR] + tagged[CL_BIN];
    cl_span *into = vector->strings;
    cl_strings strings;

    if (used == 0) {
        if (into)
            memset(into, 0, count * sizeof(*into));
        return cl_read_nil(in) || cl_malformed(in, "a vector has strings that no row uses");
    }
    if (!into)
        return cl_malformed(in, "a value does not fit the type of its column");
    if (!cl_strings_read(in, scratch, into, used, &strings))
        return false;
    for (int tag = CL_STR; tag <= CL_BIN; tag++)
        if (tagged[tag] && !are_plainly_valid(vector->kind, (uint8_t)tag, &strings) &&
            !check_strings(in, scratch, vector, count, (uint8_t)tag, &strings))
            return false;
    vector->repeated_bytes = strings.repeated_bytes;
    spread_strings(into, vector->tags, count, used);
    return true;
}

static bool read_packed(cl_cursor *in, cl_arena *scratch, cl_vector *vector, size_t count,
                        int64_t form, size_t length)
{
    size_t lanes = cl_rules_of(vector->kind)->lanes;
    size_t tagged[CL_TAG_COUNT] = {0};
    size_t used;

    if (!read_tags(in, scratch, count, vector->tags, tagged))
        return false;
    used = tagged[CL_NUMBER];
    if (length != 3 + (used ? lanes : 0) || (used && !lanes))
        return cl_malformed(in, "a vector does not fit the type of its column");
    if (form == FORM_DECIMAL_FLOATS) {
        int exponent = (int)cl_read_uint(in, CL_MAX_FLOAT_EXPONENT);

        if (!is_float(vector->kind) || !used || tagged[CL_STR] || tagged[CL_BIN] ||
            !cl_integers_read(in, scratch, vector->lanes[0], used) ||
            !cl_floats_from_decimals(vector->kind, vector->lanes[0], used, exponent))
            return cl_malformed(in, "a vector does not fit the type of its column");
    } else {
        read_strings(in, scratch, vector, count, tagged);
        for (size_t lane = 0; used && lane < lanes; lane++)
            read_lane(in, scratch, vector, lane, used);
    }
    for (size_t lane = 0; lane < lanes && !in->fault; lane++) {
        if (used)
            spread(vector->lanes[lane], vector->tags, count, used);
        else
            memset(vector->lanes[lane], 0, count * sizeof(int64_t));
    }
    return !in->fault;
}

bool cl_vector_read(cl_cursor *in, changelog_kind kind, size_t count, cl_arena *arena,
                    cl_arena *scratch, cl_vector *vector)
{
    bool has_form = count > 1 && cl_peek(in) == CL_TOKEN_ARRAY;
    size_t length = has_form ? cl_read_array(in, 0) : 2;
    int64_t form = has_form && length ? cl_read_int(in) : FORM_LIST;

    if (length == 0 || (form == FORM_LIST && length == 2)) {
        cl_cell cell = length ? cl_cell_read(in, kind) : (cl_cell){.tag = CL_ABSENT};

        return cl_vector_repeat(in, kind, count, &cell, arena, vector);
    }
    if (!allocate(in, kind, count, arena, vector))
        return false;
    if (form == FORM_PACKED || form == FORM_DECIMAL_FLOATS)
        return read_packed(in, scratch, vector, count, form, length);
    if (form != FORM_LIST)
        return cl_too_new(in, "an unknown form of vector");
    if (length != 1 + count)
        return cl_malformed(in, "a vector has the wrong number of rows");
    for (size_t row = 0; row < count && !in->fault; row++) {
        cl_cell cell = cl_cell_read(in, kind);

        cl_vector_set(vector, row, &cell);
    }
    return !in->fault;
}
