/* The loop that sinks share, with a destination in memory that has transactions. */
#include "sample_log.h"

#include "sink/sink.h"

/* Each transaction has one row of each table, whose key is the transaction's index. */
enum { TRANSACTIONS = 40, OTHER_ID = 777, FIRST_REFUSED = 13 };

typedef struct contents {
    int64_t rows[2]; /* of the first table, and of the other */
    uint64_t lsn;
    uint64_t other_lsn;
} contents;

typedef struct destination {
    sink base;
    contents committed;
    contents open;
    int refusals; /* so often, the other table's row FIRST_REFUSED sets that table aside */
    int outages;  /* so often, a commit fails */
    int commits;
} destination;

static changelog_status recover(sink *base, sink_position *stored, changelog_error *error)
{
    destination *self = (destination *)base;

    (void)error;
    self->open = self->committed;
    stored->lsn = self->committed.lsn;
    if (self->committed.other_lsn < stored->lsn)
        position_add(stored, OTHER_ID)->lsn = self->committed.other_lsn;
    return CHANGELOG_OK;
}

static changelog_status change(sink *base, changelog_change row, changelog_error *error)
{
    destination *self = (destination *)base;
    const changelog_table *table = changelog_change_table(row);
    bool is_other = changelog_table_id(table, CHANGELOG_REPORTED) == OTHER_ID;
    int64_t index;

    assert_true(changelog_value_int64(changelog_change_after(row, 0), &index));
    if (is_other && index == FIRST_REFUSED && self->refusals > 0) {
        self->refusals--;
        cl_refuse(error, "the row does not fit");
        return sink_set_aside(base, OTHER_ID, "public.other", error);
    }
    /* Once each, and in order. */
    assert_int_equal(index, self->open.rows[is_other]++);
    return CHANGELOG_OK;
}

static changelog_status commit(sink *base, const sink_position *reached, changelog_error *error)
{
    destination *self = (destination *)base;
    const table_position *other = position_find(reached, OTHER_ID);

    if (self->commits == 2 && self->outages > 0) {
        self->outages--;
        return cl_fail_transient(error, "the destination is away");
    }
    self->commits++;
    self->open.lsn = reached->lsn;
    self->open.other_lsn = other ? other->lsn : reached->lsn;
    self->committed = self->open;
    return CHANGELOG_OK;
}

static int write_two_tables(void **state)
{
    static const uint8_t kinds[] = {CHANGELOG_KIND_INT64};
    CL_AUTO(cl_buffer) bytes = {0};
    stream out;

    if (make_folder(state) != 0)
        return -1;
    stream_open(&out, 4096, false);

    changelog_writer *writer = open_writer("16MB");
    cl_description description = describe(&out.arena, OTHER_ID, "other", kinds, 1);
    cl_description_write(&bytes, &description);

    cl_shape other = {.description = cl_buffer_span(&bytes), .kinds = kinds, .columns = 1};
    for (int64_t i = 0; i < TRANSACTIONS; i++) {
        cl_cell row[] = {cl_number(i)};

        stream_insert(&out, i, cl_span_of("x"));
        assert_true(cl_writer_add(
            &out.writer, &(cl_change){.op = CHANGELOG_INSERT, .shape = &other, .after = row}));
        stream_commit(&out, LSN(i));
    }
    append_all(writer, &out, 0);
    expect_ok(changelog_writer_sync(writer, 0, NULL));
    changelog_writer_close(writer);
    stream_close(&out);
    return 0;
}

/* Runs it as a new process would. Returns the subscriber's position afterwards. */
static uint64_t run(destination *self, int64_t aside_ms, changelog_status expected)
{
    static const sink_type type = {.recover = recover, .change = change, .commit = commit};
    changelog_error error;

    self->base = (sink){.type = &type,
                        .pace = {.batch_ms = INT32_MAX, .batch_changes = 10, .aside_ms = aside_ms},
                        .subscription = {.log = folder, .name = "copy"}};
    assert_int_equal(sink_run(&self->base, &error), expected);

    uint64_t position = subscription_position(&self->base.subscription);
    sink_free(&self->base);
    return position;
}

static void expect_complete(destination *self, int64_t aside_ms)
{
    CL_AUTO(health) found = {0};

    assert_int_equal(run(self, aside_ms, CHANGELOG_OK), LSN(TRANSACTIONS - 1));
    assert_int_equal(self->committed.rows[0], TRANSACTIONS);
    assert_int_equal(self->committed.rows[1], TRANSACTIONS);
    expect_ok(health_read(folder, "copy", &found, NULL));
    assert_int_equal(found.count, 0);
}

static void a_batch_that_fails_is_delivered_again(void **state)
{
    destination self = {.outages = 1};

    (void)state;
    expect_complete(&self, 0);
    assert_int_equal(self.outages, 0);
    assert_int_equal(self.commits, 2 * TRANSACTIONS / 10);
}

static void a_table_that_is_set_aside_holds_up_only_the_subscriber(void **state)
{
    destination self = {.refusals = 1};
    CL_AUTO(health) found = {0};

    (void)state;
    assert_int_equal(run(&self, INT32_MAX, CL_ERROR_REFUSED), LSN(9));
    assert_int_equal(self.committed.rows[0], TRANSACTIONS);
    assert_int_equal(self.committed.rows[1], 10);
    expect_ok(health_read(folder, "copy", &found, NULL));
    assert_int_equal(found.count, 1);
    assert_string_equal(found.problems[0].cause.message,
                        "table public.other is set aside: the row does not fit");
    expect_complete(&self, INT32_MAX);
}

static void a_table_catches_up_within_the_run(void **state)
{
    destination self = {.refusals = 2};

    (void)state;
    expect_complete(&self, 0);
    assert_int_equal(self.refusals, 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, write_two_tables, remove_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_batch_that_fails_is_delivered_again),
        TEST(a_table_that_is_set_aside_holds_up_only_the_subscriber),
        TEST(a_table_catches_up_within_the_run),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
