/* The row store, against an array that holds the same rows. */
#include "sample_log.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "state/row_store.h"

enum { SETS = 3, KEYS = 200, STEPS = 6000, MEMORY = 16 << 10 };

/* A row's bytes follow from its version. Some rows are empty, and some span many pages. */
static cl_span row_of(uint64_t version, cl_buffer *row)
{
    size_t size = version % 50 == 0 ? 100000 : version % 40;

    row->size = 0;
    for (uint64_t seed = version; row->size < size;)
        cl_buffer_append(row, &(uint8_t){(uint8_t)random_next(&seed)}, 1);
    return cl_buffer_span(row);
}

/* Each key is a prefix of the next, and the first is empty. */
static cl_span key_of(size_t index)
{
    static const uint8_t zeros[KEYS];

    return (cl_span){zeros, index};
}

static void expect_row(cl_span found, uint64_t version)
{
    CL_AUTO(cl_buffer) row = {0};

    assert_int_equal(found.size, row_of(version, &row).size);
    if (found.size > 0)
        assert_memory_equal(found.data, row.data, found.size);
}

typedef struct cursor {
    const uint64_t *next;
    size_t rows;
} cursor;

static changelog_status expect_next(void *context, cl_span row, changelog_error *error)
{
    cursor *at = context;

    (void)error;
    while (*at->next == 0)
        at->next++;
    expect_row(row, *at->next++);
    at->rows++;
    return CHANGELOG_OK;
}

static void expect_sets(row_store *store, uint64_t versions[SETS][KEYS])
{
    CL_AUTO(cl_buffer) row = {0};

    for (int set = 0; set < SETS; set++) {
        cursor at = {versions[set], 0};
        size_t rows = 0;

        for (size_t key = 0; key < KEYS; key++) {
            changelog_status status = row_store_get(store, set, key_of(key), &row, NULL);

            assert_int_equal(status, versions[set][key] ? CHANGELOG_OK : CHANGELOG_END);
            if (status == CHANGELOG_OK)
                expect_row(cl_buffer_span(&row), versions[set][key]);
            rows += status == CHANGELOG_OK;
        }
        expect_ok(row_store_scan(store, set, expect_next, &at, NULL));
        assert_int_equal(at.rows, rows);
    }
}

static void change_at_random(row_store *store, uint64_t versions[SETS][KEYS], uint64_t seed)
{
    CL_AUTO(cl_buffer) row = {0};

    for (uint64_t step = 1; step <= STEPS; step++) {
        int set = (int)random_below(&seed, SETS);
        size_t key = random_below(&seed, KEYS);
        size_t choice = random_below(&seed, 1000);

        versions[set][key] = choice < 300 ? 0 : step;
        if (choice == 0) {
            memset(versions[set], 0, sizeof(versions[set]));
            expect_ok(row_store_clear(store, set, NULL));
        } else if (choice < 300) {
            expect_ok(row_store_remove(store, set, key_of(key), NULL));
        } else {
            expect_ok(row_store_put(store, set, key_of(key), row_of(step, &row), NULL));
        }
    }
}

static void a_temporary_store_holds_more_than_its_memory(void **state)
{
    uint64_t versions[SETS][KEYS] = {0};
    row_store *store;

    (void)state;
    expect_ok(row_store_open(NULL, MEMORY, &store, NULL));
    change_at_random(store, versions, 1);
    expect_sets(store, versions);
    row_store_close(store);
}

static void a_private_file_keeps_exactly_what_was_committed(void **state)
{
    uint64_t committed[SETS][KEYS] = {0};
    uint64_t dropped[SETS][KEYS] = {0};
    row_store *store;
    struct stat file;

    (void)state;
    expect_ok(row_store_open(in_log("rows"), MEMORY, &store, NULL));
    change_at_random(store, committed, 2);
    expect_ok(row_store_commit(store, NULL));
    change_at_random(store, dropped, 3);
    row_store_close(store);

    expect_ok(row_store_open(in_log("rows"), MEMORY, &store, NULL));
    expect_sets(store, committed);
    row_store_close(store);
    assert_int_equal(stat(in_log("rows"), &file), 0);
    assert_int_equal(file.st_mode & 0777, 0600);
}

static void a_missing_folder_is_named(void **state)
{
    changelog_error error;
    row_store *store;

    (void)state;
    assert_int_equal(row_store_open(in_log("no/rows"), MEMORY, &store, &error), CHANGELOG_ERROR_IO);
    assert_null(store);
    assert_non_null(strstr(error.message, "no/rows\": No such file"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_temporary_store_holds_more_than_its_memory),
        cmocka_unit_test(a_private_file_keeps_exactly_what_was_committed),
        cmocka_unit_test(a_missing_folder_is_named),
    };

    return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
