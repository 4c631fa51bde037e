/* Rendering values, and reading the lists and sizes that people type. */
#include "support.h"

#include "common/settings.h"
#include "lib/render/json.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define TEXT_SIZE 80

static const char *render(changelog_kind kind, cl_cell cell, char text[TEXT_SIZE])
{
    cl_cursor in = {0};
    cl_arena arena = {0};
    changelog_vector vector;

    assert_true(cl_vector_of_cell(&in, kind, &cell, &arena, &vector));
    assert_true(changelog_value_text((changelog_value){&vector, 0}, text, TEXT_SIZE) < TEXT_SIZE);
    cl_arena_free(&arena);
    return text;
}

static cl_cell double_cell(double value)
{
    cl_cell cell = cl_number(0);

    memcpy(&cell.number, &value, sizeof(value));
    return cell;
}

static void floats_print_as_in_postgresql(void **state)
{
    static const struct {
        double value;
        const char *text;
    } cases[] = {{0.0, "0"},
                 {-0.0, "-0"},
                 {0.1, "0.1"},
                 {0.0001, "0.0001"},
                 {0.00001, "1e-05"},
                 {1e14, "100000000000000"},
                 {1e15, "1e+15"},
                 {1e23, "9.999999999999999e+22"},
                 {5e-324, "5e-324"},
                 {0.1 + 0.2, "0.30000000000000004"},
                 {-1234.5, "-1234.5"},
                 {0x1p-44, "5.684341886080802e-14"},
                 {1.7976931348623157e308, "1.7976931348623157e+308"}};
    char text[TEXT_SIZE];

    (void)state;
    for (size_t i = 0; i < CL_LENGTH(cases); i++)
        assert_string_equal(render(CHANGELOG_KIND_FLOAT64, double_cell(cases[i].value), text),
                            cases[i].text);
}

static void floats_read_back_as_the_same_bits(void **state)
{
    char text[TEXT_SIZE];
    uint64_t seed = 7;

    (void)state;
    for (int round = 0; round < 10000; round++) {
        int64_t bits = (int64_t)(random_next(&seed) & ~(UINT64_C(1) << (52 + round % 11)));
        uint32_t narrow_bits = (uint32_t)bits & ~(1U << (23 + round % 8));
        float narrow = strtof(render(CHANGELOG_KIND_FLOAT32, cl_number(narrow_bits), text), NULL);
        double wide = strtod(render(CHANGELOG_KIND_FLOAT64, cl_number(bits), text), NULL);

        assert_memory_equal(&narrow, &narrow_bits, sizeof(narrow));
        assert_memory_equal(&wide, &bits, sizeof(wide));
    }
}

static void dates_agree_with_the_c_library(void **state)
{
    char text[TEXT_SIZE];
    char expected[TEXT_SIZE];

    (void)state;
    for (int64_t days = -150000; days < 150000; days += 1 + (days < -2000 || days > 2000) * 6) {
        time_t seconds = (days + CHANGELOG_EPOCH_DAYS) * 86400;
        struct tm fields;

        assert_true(strftime(expected, sizeof(expected), "%Y-%m-%d", gmtime_r(&seconds, &fields)));
        assert_string_equal(render(CHANGELOG_KIND_DATE, cl_number(days), text), expected);
    }
}

static void decimals_keep_their_scale(void **state)
{
    char text[TEXT_SIZE];

    (void)state;
    assert_string_equal(render(CHANGELOG_KIND_NUMERIC, (cl_cell){.number = -5, .more = {3}}, text),
                        "-0.005");
    assert_string_equal(
        render(CHANGELOG_KIND_NUMERIC, (cl_cell){.number = INT64_MIN, .more = {21}}, text),
        "-0.009223372036854775808");
}

static void a_short_buffer_is_cut_and_terminated(void **state)
{
    char text[5];

    (void)state;
    assert_int_equal(changelog_lsn_text(UINT64_C(0x1601A2B3C8), text, sizeof(text)), 10);
    assert_string_equal(text, "16/1");
}

static void only_json_is_embedded_as_json(void **state)
{
    static const char *const cases[][2] = {
        {" {\"a b\" :\n[1, -0.5e+3, {}, [], null] } ", "{\"a b\":[1,-0.5e+3,{},[],null]}"},
        {"1},\"op\":\"x", "\"1},\\\"op\\\":\\\"x\""},
        {"[1,]", "\"[1,]\""},
        {"01", "\"01\""},
        {"[}", "\"[}\""},
        {"\"\xFF\"", "\"\\\"\\\\xff\\\"\""},
    };
    cl_arena arena = {0};

    (void)state;
    for (size_t i = 0; i < CL_LENGTH(cases); i++)
        assert_string_equal(cl_json_sanitize(cases[i][0], &arena), cases[i][1]);
    cl_arena_free(&arena);
}

static void lists_follow_the_rules_of_sql(void **state)
{
    static const struct {
        const char *list;
        cl_relation table;
        bool covered;
    } cases[] = {
        {" Public . ORDERS , ", {0, "public", "orders"}, true},
        {"orders", {0, "sales", "orders"}, true},
        {"Orders", {0, "public", "Orders"}, false},
        {"\xEF\xBB\xBFx,\r\n\xC2\xA0\"Or\"\"ders\"", {0, "public", "Or\"ders"}, true},
        {"\"a.b\".c", {0, "a", "b.c"}, false},
        {"\"*\"", {0, "public", "t"}, false},
        {"\"*\"", {0, "public", "*"}, true},
        {"s*.*_log", {0, "sales", "a_log_log"}, true},
        {"s*.*_log", {0, "sales", "a_logs"}, false},
    };
    static const char *const refused[] = {"a b", "a.b.c", "\"a",  "a,,b",
                                          "'a'", "a;b",   "a(b)", "a."};
    changelog_error error;
    const cl_entry *list;
    cl_arena arena = {0};

    (void)state;
    for (size_t i = 0; i < CL_LENGTH(cases); i++) {
        assert_int_equal(cl_list_parse(cases[i].list, CL_LIST_TABLES, &arena, &list, &error),
                         CHANGELOG_OK);
        assert_int_equal(cl_list_covers(list, (cl_lineage){&cases[i].table, 1}), cases[i].covered);
    }
    for (size_t i = 0; i < CL_LENGTH(refused); i++)
        assert_int_equal(cl_list_parse(refused[i], CL_LIST_TABLES, &arena, &list, &error),
                         CHANGELOG_ERROR_USAGE);
    assert_int_equal(cl_list_parse("t(a", CL_LIST_COLUMNS, &arena, &list, &error),
                     CHANGELOG_ERROR_USAGE);
    assert_string_equal(error.message, "a comma or a closing parenthesis is missing at the end");
    cl_arena_free(&arena);
}

static void sizes_take_units(void **state)
{
    uint64_t size = 0;

    (void)state;
    assert_int_equal(cl_size_parse(" 1.5 mb ", &size, NULL), CHANGELOG_OK);
    assert_int_equal(size, 1572864);
    assert_int_equal(cl_size_parse("4096", &size, NULL), CHANGELOG_OK);
    assert_int_equal(size, 4096);
    assert_int_equal(cl_size_parse("kB", &size, NULL), CHANGELOG_ERROR_USAGE);
    assert_int_equal(cl_size_parse("-1", &size, NULL), CHANGELOG_ERROR_USAGE);
    assert_int_equal(cl_size_parse("99999999999TB", &size, NULL), CHANGELOG_ERROR_USAGE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(floats_print_as_in_postgresql),
        cmocka_unit_test(floats_read_back_as_the_same_bits),
        cmocka_unit_test(dates_agree_with_the_c_library),
        cmocka_unit_test(decimals_keep_their_scale),
        cmocka_unit_test(a_short_buffer_is_cut_and_terminated),
        cmocka_unit_test(only_json_is_embedded_as_json),
        cmocka_unit_test(lists_follow_the_rules_of_sql),
        cmocka_unit_test(sizes_take_units),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
