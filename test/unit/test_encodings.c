/* Seeded round trips of every encoding. */
#include "support.h"

#include "format/crc32c.h"
#include "format/kernels.h"

#include <stdlib.h>

#define MOST_ROWS 700

static const unsigned choices[] = {0,
                                   CL_WITHOUT_PACKING,
                                   CL_WITHOUT_DELTAS,
                                   CL_WITHOUT_STEPS,
                                   CL_WITHOUT_PARTIAL_BYTES,
                                   CL_WITHOUT_INTEGER_DICTIONARIES,
                                   CL_WITHOUT_STRING_DICTIONARIES,
                                   CL_WITHOUT_DECIMAL_FLOATS};

/* Values in one of the patterns that an encoding is made for, or that could trip it. */
static void make_integers(uint64_t *seed, int64_t *values, size_t count)
{
    static const uint64_t extremes[] = {0, 1, UINT64_MAX, INT64_MAX, (uint64_t)INT64_MIN};
    size_t pattern = random_below(seed, 6);
    uint64_t mask = UINT64_MAX >> random_below(seed, 64);
    uint64_t step = random_below(seed, 2) ? 1 : random_next(seed) >> random_below(seed, 64);
    uint64_t value = random_next(seed) >> random_below(seed, 64);

    for (size_t i = 0; i < count; i++) {
        uint64_t offset = (random_next(seed) & mask) * step;
        uint64_t few = random_below(seed, 5);

        value += pattern == 1 ? offset : pattern == 2 ? step : 0;
        values[i] = (int64_t)(pattern == 0   ? value + offset
                              : pattern == 3 ? extremes[few]
                              : pattern == 4 ? few * few * few * step + few
                                             : value);
    }
}

static void integers_round_trip(void **state)
{
    size_t forms[4] = {0};
    uint64_t seed = 1;

    (void)state;
    for (size_t round = 0; round < 6000; round++) {
        size_t count = 1 + random_below(&seed, round % 2 ? 20 : MOST_ROWS);
        int64_t values[MOST_ROWS];
        int64_t read[MOST_ROWS];
        cl_buffer out = {0};
        cl_arena scratch = {0};
        cl_cursor in;

        make_integers(&seed, values, count);
        cl_integers_write(&(cl_encoder){&out, &scratch, choices[round % CL_LENGTH(choices)]},
                          values, count);
        in = cl_cursor_over(cl_buffer_span(&out));
        forms[cl_peek(&in) == CL_TOKEN_INT ? 3 : out.data[1]]++;
        assert_true(cl_integers_read(&in, &scratch, read, count));
        assert_ptr_equal(in.at, in.end);
        assert_memory_equal(values, read, count * sizeof(int64_t));
        cl_buffer_free(&out);
        cl_arena_free(&scratch);
    }
    for (size_t form = 0; form < CL_LENGTH(forms); form++)
        assert_true(forms[form] > 100);
}

static int64_t within(int64_t value, int64_t low, int64_t high)
{
    uint64_t span = (uint64_t)high - (uint64_t)low + 1;

    return span ? (int64_t)((uint64_t)low + (uint64_t)value % span) : value;
}

static int64_t typed_float(changelog_kind kind, uint64_t *seed)
{
    double wide = ((double)random_below(seed, 20000) - 10000) / (random_below(seed, 2) ? 100 : 8);
    float narrow = (float)wide;
    uint32_t narrow_bits;
    int64_t wide_bits;

    memcpy(&narrow_bits, &narrow, sizeof(narrow));
    memcpy(&wide_bits, &wide, sizeof(wide));
    return kind == CHANGELOG_KIND_FLOAT32 ? narrow_bits : wide_bits;
}

static cl_cell make_string(changelog_kind kind, uint64_t *seed, size_t variety)
{
    static const char letters[] =
        "the quick brown fox jumps over the lazy dog, 0123456789 times in a row";
    static const char *const numerics[] = {"NaN", "-Infinity", "123456789012345678901234.5"};
    size_t at = random_below(seed, variety);
    cl_span text = {(const uint8_t *)letters + at % 30, at / 30};

    if (kind == CHANGELOG_KIND_NUMERIC)
        return cl_string(CL_STR, cl_span_of(numerics[at % 3]));
    if (kind == CHANGELOG_KIND_INTERVAL)
        return cl_string(CL_STR, cl_span_of("infinity"));
    if (kind == CHANGELOG_KIND_UUID)
        return cl_string(CL_BIN, (cl_span){text.data, 16});
    if (at == 2)
        return cl_string(CL_BIN, cl_span_of("\xFF\xFE"));
    return cl_string(kind == CHANGELOG_KIND_BYTEA ? CL_BIN : CL_STR,
                     at == 1 ? cl_span_of("é") : text);
}

static void make_cells(changelog_kind kind, uint64_t *seed, cl_cell *cells, size_t count)
{
    const cl_kind_rules *rules = cl_rules_of(kind);
    bool typed =
        (kind == CHANGELOG_KIND_FLOAT32 || kind == CHANGELOG_KIND_FLOAT64) && random_below(seed, 2);
    size_t rarity = (size_t)1 << random_below(seed, 14);
    size_t variety = 1 + random_below(seed, random_below(seed, 2) ? 6 : 1200);
    int64_t lanes[CL_MAX_LANES][MOST_ROWS];

    for (size_t lane = 0; lane < rules->lanes; lane++)
        make_integers(seed, lanes[lane], count);
    for (size_t row = 0; row < count; row++) {
        size_t oddity = random_below(seed, 3 * rarity);

        cells[row] = cl_number(0);
        if (oddity < 2) {
            cells[row] = (cl_cell){.tag = oddity ? CL_NULL : CL_ABSENT};
        } else if (!rules->lanes || (oddity == 2 && rules->str)) {
            cells[row] = make_string(kind, seed, variety);
        } else {
            cells[row].number =
                typed ? typed_float(kind, seed)
                      : within(lanes[0][row], rules->range[0].low, rules->range[0].high);
            for (size_t lane = 1; lane < rules->lanes; lane++)
                cells[row].more[lane - 1] = (int32_t)within(
                    lanes[lane][row], rules->range[lane].low, rules->range[lane].high);
        }
    }
}

/* Whatever bytes a vector is given, it is refused or read without touching other memory. */
static void read_damaged(cl_buffer *bytes, changelog_kind kind, size_t count, uint64_t *seed)
{
    for (int i = 0; i < 4; i++) {
        cl_arena arena = {0};
        cl_cursor in = cl_cursor_over(cl_buffer_span(bytes));
        cl_vector vector;

        bytes->data[random_below(seed, CL_MIN(bytes->size, 40))] = (uint8_t)random_next(seed);
        if (cl_vector_read(&in, kind, count, &arena, &arena, &vector))
            for (size_t row = 0; row < count; row++)
                assert_true(!cl_is_string(vector.tags[row]) ||
                            cl_string_is_valid(kind, vector.tags[row], vector.strings[row]));
        cl_arena_free(&arena);
    }
}

static void vectors_round_trip(void **state)
{
    static cl_cell cells[MOST_ROWS];
    const cl_cell *rows[MOST_ROWS];
    size_t forms[3] = {0};
    uint64_t seed = 2;

    (void)state;
    for (size_t row = 0; row < MOST_ROWS; row++)
        rows[row] = &cells[row];
    for (size_t round = 0; round < 8000; round++) {
        changelog_kind kind = (changelog_kind)(round % (CL_LAST_KIND + 1));
        size_t count = 1 + random_below(&seed, random_below(&seed, 2) ? 14 : MOST_ROWS);
        cl_buffer out = {0};
        cl_arena arena = {0};
        cl_vector vector;
        cl_cursor in;

        make_cells(kind, &seed, cells, count);
        cl_vector_write(&(cl_encoder){&out, &arena, choices[round % CL_LENGTH(choices)]}, kind,
                        rows, count, 0);
        in = cl_cursor_over(cl_buffer_span(&out));
        if (count > 1 && cl_peek(&in) == CL_TOKEN_ARRAY && out.size > 1)
            forms[out.data[out.data[0] == 0xDC ? 3 : 1]]++;
        assert_true(cl_vector_read(&in, kind, count, &arena, &arena, &vector));
        assert_ptr_equal(in.at, in.end);
        for (size_t row = 0; row < count; row++) {
            cl_cell cell = cl_vector_get(&vector, row);

            assert_true(cl_cells_equal(&cell, &cells[row]));
            assert_true(cl_is_string(cell.tag) || !vector.strings || !vector.strings[row].size);
        }
        read_damaged(&out, kind, count, &seed);
        cl_buffer_free(&out);
        cl_arena_free(&arena);
    }
    for (size_t form = 0; form < CL_LENGTH(forms); form++)
        assert_true(forms[form] > 100);
}

/* Buffers have their exact size, so that the sanitizer sees any step beyond them. */
static void compare_kernels(const cl_kernels *a, const cl_kernels *b, size_t count, unsigned width,
                            uint64_t *seed)
{
    size_t size = cl_packed_size(count, width);
    uint64_t *offsets = malloc(count * sizeof(uint64_t));
    uint64_t *values = malloc(count * sizeof(uint64_t));
    uint8_t *bytes[] = {malloc(size), malloc(size)};
    uint64_t base = random_next(seed);
    cl_bounds expected = {INT64_MAX, INT64_MIN};
    cl_bounds found;

    for (size_t i = 0; i < count; i++)
        offsets[i] = random_next(seed) >> (64 - width);
    a->pack(offsets, count, width, bytes[0]);
    b->pack(offsets, count, width, bytes[1]);
    assert_memory_equal(bytes[0], bytes[1], size);
    b->unpack(bytes[0], count, width, base, values);
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(values[i], base + offsets[i]);
        expected.low = CL_MIN(expected.low, (int64_t)values[i]);
        expected.high = CL_MAX(expected.high, (int64_t)values[i]);
    }
    found = b->bounds((const int64_t *)values, count);
    assert_memory_equal(&found, &expected, sizeof(found));
    free(offsets);
    free(values);
    free(bytes[0]);
    free(bytes[1]);
}

static void kernels_agree(void **state)
{
    uint64_t seed = 4;

    (void)state;
    for (unsigned width = 1; width <= 64; width++) {
        for (size_t count = 1; count < 150; count++) {
            compare_kernels(cl_portable_kernels(), cl_best_kernels(), count, width, &seed);
            compare_kernels(cl_best_kernels(), cl_portable_kernels(), count, width, &seed);
        }
    }
}

static void checksums_agree(void **state)
{
    uint8_t bytes[300];
    uint64_t seed = 3;

    (void)state;
    assert_int_equal(cl_crc32c(0, cl_span_of("123456789")), 0xE3069283);
    for (size_t i = 0; i < sizeof(bytes); i++)
        bytes[i] = (uint8_t)random_next(&seed);
    for (size_t size = 0; size < sizeof(bytes); size++) {
        uint32_t first = cl_crc32c(0, (cl_span){bytes, size / 3});

        assert_int_equal(cl_crc32c(first, (cl_span){bytes + size / 3, size - size / 3}),
                         cl_crc32c_portable(0, (cl_span){bytes, size}));
    }
}

static void counts_do_not_size_allocations(void **state)
{
    static const uint8_t huge_array[] = {0xDD, 0x7F, 0xFF, 0xFF, 0xFF};
    uint8_t *nested = malloc(1000001);
    cl_cursor in = cl_cursor_over((cl_span){huge_array, sizeof(huge_array)});

    (void)state;
    assert_int_equal(cl_read_array(&in, 0), 0);
    assert_int_equal(in.fault, CL_FAULT_MALFORMED);

    memset(nested, 0x91, 1000000);
    nested[1000000] = 0;
    in = cl_cursor_over((cl_span){nested, 1000001});
    assert_int_equal(cl_skip(&in, 1).size, 1000001);
    free(nested);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_round_trip),
        cmocka_unit_test(vectors_round_trip),
        cmocka_unit_test(kernels_agree),
        cmocka_unit_test(checksums_agree),
        cmocka_unit_test(counts_do_not_size_allocations),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
