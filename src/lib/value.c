/* Typed access to values and vectors. */
#include "lib/objects.h"

static const uint8_t state_of_tag[CL_TAG_COUNT] = {
    [CL_NUMBER] = CHANGELOG_VALUE, [CL_NULL] = CHANGELOG_NULL, [CL_ABSENT] = CHANGELOG_UNKNOWN,
    [CL_STR] = CHANGELOG_VALUE,    [CL_BIN] = CHANGELOG_VALUE,
};

bool cl_vector_of_cell(cl_cursor *in, changelog_kind kind, const cl_cell *cell, cl_arena *arena,
                       changelog_vector *vector)
{
    *vector = (changelog_vector){.states = &state_of_tag[cell->tag]};
    return cl_vector_repeat(in, kind, 1, cell, arena, &vector->cells);
}

changelog_value cl_unknown_value(void)
{
    static const uint8_t absent = CL_ABSENT;
    static const changelog_vector unknown = {
        {.tags = (uint8_t *)&absent}, &state_of_tag[CL_ABSENT], 0};

    return (changelog_value){&unknown, 0};
}

changelog_state changelog_value_state(changelog_value value)
{
    return (changelog_state)value.vector->states[value.row];
}

static bool is_number(changelog_value value, changelog_kind kind)
{
    return value.vector->cells.kind == kind && value.vector->cells.tags[value.row] == CL_NUMBER;
}

static int64_t lane(changelog_value value, size_t index)
{
    return value.vector->cells.lanes[index][value.row];
}

static bool is_integer_kind(changelog_kind kind)
{
    return cl_rules_of(kind)->lanes == 1 && kind != CHANGELOG_KIND_BOOL &&
           kind != CHANGELOG_KIND_FLOAT32 && kind != CHANGELOG_KIND_FLOAT64;
}

bool changelog_value_bool(changelog_value value, bool *result)
{
    if (!is_number(value, CHANGELOG_KIND_BOOL))
        return false;
    *result = lane(value, 0);
    return true;
}

bool changelog_value_int64(changelog_value value, int64_t *result)
{
    changelog_kind kind = value.vector->cells.kind;

    if (!is_integer_kind(kind) || !is_number(value, kind))
        return false;
    *result = lane(value, 0);
    return true;
}

bool changelog_value_double(changelog_value value, double *result)
{
    if (!is_number(value, CHANGELOG_KIND_FLOAT32) && !is_number(value, CHANGELOG_KIND_FLOAT64))
        return false;
    *result = cl_float_of(value.vector->cells.kind, lane(value, 0));
    return true;
}

bool changelog_value_decimal(changelog_value value, int64_t *unscaled, int32_t *scale)
{
    if (!is_number(value, CHANGELOG_KIND_NUMERIC))
        return false;
    *unscaled = lane(value, 0);
    *scale = (int32_t)lane(value, 1);
    return true;
}

bool changelog_value_timetz(changelog_value value, int64_t *micros, int32_t *seconds_east)
{
    if (!is_number(value, CHANGELOG_KIND_TIMETZ))
        return false;
    *micros = lane(value, 0);
    *seconds_east = (int32_t)lane(value, 1);
    return true;
}

bool changelog_value_interval(changelog_value value, int32_t *months, int32_t *days,
                              int64_t *micros)
{
    if (!is_number(value, CHANGELOG_KIND_INTERVAL))
        return false;
    *micros = lane(value, 0);
    *days = (int32_t)lane(value, 1);
    *months = (int32_t)lane(value, 2);
    return true;
}

bool changelog_value_bytes(changelog_value value, const char **bytes, size_t *size)
{
    const cl_vector *cells = &value.vector->cells;

    if (!cl_is_string(cells->tags[value.row]))
        return false;
    *bytes = (const char *)cells->strings[value.row].data;
    *size = cells->strings[value.row].size;
    return true;
}

bool changelog_value_is_raw(changelog_value value)
{
    const cl_vector *cells = &value.vector->cells;

    return cells->tags[value.row] == CL_BIN && cl_rules_of(cells->kind)->str;
}

const uint8_t *changelog_vector_states(const changelog_vector *vector)
{
    return vector->states;
}

const int64_t *changelog_vector_int64(const changelog_vector *vector)
{
    changelog_kind kind = vector->cells.kind;

    return is_integer_kind(kind) || kind == CHANGELOG_KIND_BOOL ? vector->cells.lanes[0] : NULL;
}

size_t changelog_vector_encoded_size(const changelog_vector *vector)
{
    return vector->encoded_size;
}
