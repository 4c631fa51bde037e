/* Blocks of rows, against an array that holds the same rows. */
#include "sample_log.h"

#include <stdlib.h>

#include "capture/whole/blocks.h"

enum { KEYS = 3000, MERGES = 40, SET = 7, OTHER_SET = 8 };

/* A row's bytes follow from its version. 0 is no row, and a few are larger than a block. */
static cl_span row_of(uint64_t version, cl_buffer *row)
{
    size_t size = version == 0 ? 0 : version % 300 == 0 ? 20000 : 1 + version % 200;

    row->size = 0;
    for (uint64_t seed = version; row->size < size;)
        cl_buffer_append(row, &(uint8_t){(uint8_t)(random_next(&seed) % 4)}, 1);
    return cl_buffer_span(row);
}

/* Keys share a long beginning, and every other one is the one before with a zero added. */
static cl_span key_of(size_t index, uint8_t key[static 16])
{
    memset(key, 0, 16);
    key[13] = (uint8_t)(index / 2 >> 8);
    key[14] = (uint8_t)(index / 2);
    return (cl_span){key, 15 + index % 2};
}

static void expect_row(cl_span found, uint64_t version)
{
    CL_AUTO(cl_buffer) row = {0};

    assert_int_equal(found.size, row_of(version, &row).size);
    assert_memory_equal(found.data, row.data, found.size);
}

typedef struct cursor {
    const uint64_t *versions;
    size_t next;
} cursor;

static bool skip_to_row(cursor *at)
{
    while (at->next < KEYS && at->versions[at->next] == 0)
        at->next++;
    return at->next < KEYS;
}

static changelog_status expect_next(void *context, cl_span row, changelog_error *error)
{
    cursor *at = context;

    (void)error;
    assert_true(skip_to_row(at));
    expect_row(row, at->versions[at->next++]);
    return CHANGELOG_OK;
}

static void expect_all(block_store *store, uint32_t set, const uint64_t *versions)
{
    cursor at = {versions, 0};
    changelog_error error;
    uint8_t key[16];
    cl_span row;

    for (size_t i = 0; i < KEYS; i++) {
        assert_int_equal(blocks_get(store, set, key_of(i, key), &row, &error),
                         versions[i] ? CHANGELOG_OK : CHANGELOG_END);
        if (versions[i])
            expect_row(row, versions[i]);
    }
    expect_ok(blocks_scan(store, set, expect_next, &at, &error));
    assert_false(skip_to_row(&at));
}

/* It changes some keys of a range, or removes all of them. */
static void merge_at_random(block_store *store, uint32_t set, uint64_t *versions, uint64_t *seed)
{
    size_t first = random_next(seed) % KEYS, end = first + random_next(seed) % (KEYS - first + 1);
    size_t stride = 1 + random_next(seed) % 3;
    bool removes = random_next(seed) % 4 == 0;
    CL_AUTO(cl_buffer) row = {0};
    recent_rows recent = {0};
    changelog_error error;
    uint8_t key[16];

    for (size_t i = first; i < end; i += stride) {
        versions[i] = removes || random_next(seed) % 9 == 0 ? 0 : random_next(seed);
        recent_put(&recent, set, key_of(i, key), row_of(versions[i], &row));
    }

    const recent_row **rows = recent_sorted(&recent, set);
    expect_ok(blocks_merge(store, rows, recent.count, &error));
    free((void *)rows);
    recent_free(&recent);
}

static void merges_keep_every_row(void **state)
{
    static uint64_t versions[KEYS], others[KEYS], none[KEYS];
    block_store store = {0};
    changelog_error error;
    uint64_t seed = 1;

    (void)state;
    expect_ok(row_store_open(NULL, 1 << 20, &store.database, &error));
    merge_at_random(&store, OTHER_SET, others, &seed);
    for (int i = 0; i < MERGES; i++) {
        merge_at_random(&store, SET, versions, &seed);
        expect_all(&store, SET, versions);
    }
    expect_ok(blocks_clear(&store, SET, &error));
    expect_all(&store, SET, none);
    expect_all(&store, OTHER_SET, others);
    blocks_close(&store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(merges_keep_every_row)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
