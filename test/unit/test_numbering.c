/* Whatever is done to a table's columns, a deduced numbering is the true one. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "capture/catalog/numbering.h"

enum { TABLES = 20000, MOST_STEPS = 4 };

static unsigned seed = 1;

static size_t below(size_t bound)
{
    return (size_t)rand_r(&seed) % bound;
}

/* Adds and drops columns. A hidden one, such as a generated column, has a number too. */
static void alter(numbering *table, id_list *hidden)
{
    for (size_t steps = below(MOST_STEPS); steps > 0; steps--) {
        size_t kind = below(6);
        id_list *list = kind < 2 ? hidden : &table->sent;

        if (kind % 2 == 0 || list->count == 0) {
            id_list_add(list, ++table->last);
            continue;
        }
        list->count--;
        for (size_t i = below(list->count + 1); i < list->count; i++)
            list->ids[i] = list->ids[i + 1];
    }
}

static void test_it_never_guesses(void **state)
{
    size_t deduced = 0;

    (void)state;
    for (int i = 0; i < TABLES; i++) {
        CL_AUTO(numbering) table = {0}, earlier = {0}, truth = {0}, between = {0};
        CL_AUTO(id_list) hidden = {0};

        alter(&table, &hidden);
        numbering_copy(&earlier, &table);
        alter(&table, &hidden);
        numbering_copy(&truth, &table);
        alter(&table, &hidden);
        if (!numbering_deduce(&earlier, &table, &hidden, truth.sent.count, &between))
            continue;
        deduced++;
        assert_int_equal(between.sent.count, truth.sent.count);
        for (size_t column = 0; column < truth.sent.count; column++)
            assert_int_equal(between.sent.ids[column], truth.sent.ids[column]);
        assert_true(between.last <= truth.last);
    }
    assert_in_range(deduced, TABLES / 2, TABLES - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_it_never_guesses)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
