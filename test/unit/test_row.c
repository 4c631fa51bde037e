/* Frames made from plain cells by the rules in format/row.h, and checked through the reader. */
#include "support.h"

#include "common/bounded_text.h"
#include "format/row.h"

#define MOST_COLUMNS 70
#define ABSENT ((cl_cell){.tag = CL_ABSENT})
#define SQL_NULL ((cl_cell){.tag = CL_NULL})
#define TEXT(text) cl_string(CL_STR, cl_span_of(text))
#define ROW(...) ((const cl_cell[]){__VA_ARGS__})

typedef struct setup {
    changelog_identity identity;
    size_t columns; /* c0 is an integer, and the others are text */
    bool keyless;   /* otherwise c0 is the key */
    bool changed_only;
    const bool *watched;
} setup;

typedef struct client {
    stream out;
    uint8_t kinds[MOST_COLUMNS];
    uint8_t roles[MOST_COLUMNS];
    cl_row_rules rules;
} client;

static cl_row_space space;

static void client_open(client *self, setup how)
{
    cl_description table;

    stream_open(&self->out, CL_DEFAULT_FRAME_SIZE, false);
    memset(self->kinds, CHANGELOG_KIND_TEXT, sizeof(self->kinds));
    self->kinds[0] = CHANGELOG_KIND_INT64;
    table = describe(&self->out.arena, 1000, "t", self->kinds, how.columns);
    table.identity = how.identity;
    table.key.count = !how.keyless;
    self->out.description.size = 0;
    cl_description_write(&self->out.description, &table);
    self->out.table = (cl_shape){.description = cl_buffer_span(&self->out.description),
                                 .kinds = self->kinds,
                                 .columns = how.columns};
    self->rules = cl_row_rules_for(&table, how.changed_only, how.watched, self->roles);
}

static bool client_add(client *self, changelog_op op, const cl_cell *old, const cl_cell *new)
{
    cl_change change = {.op = op, .shape = &self->out.table};

    if (!cl_row_change(&self->rules, old, new, &space, &change))
        return false;
    assert_true(cl_writer_add(&self->out.writer, &change));
    return true;
}

/* Commits, and returns a reader that stands at that transaction. */
static changelog_reader *client_finish(client *self)
{
    changelog_reader *reader = changelog_reader_new();
    const changelog_transaction *txn;

    stream_commit(&self->out, 100);
    assert_int_equal(
        changelog_reader_feed(reader, self->out.bytes.data, self->out.bytes.size, NULL),
        CHANGELOG_OK);
    stream_close(&self->out);
    assert_true(changelog_reader_next(reader, &txn, NULL) >= CHANGELOG_OK);
    return reader;
}

/* `expected` has old>new for each column, after * if it changed. = is unchanged, and ? unknown. */
static void check(setup how, changelog_op op, const cl_cell *old, const cl_cell *new,
                  const char *expected)
{
    static const char *const states[] = {"", "NULL", "=", "?"};
    char shown[200];
    cl_text out = {shown, sizeof(shown), 0};
    changelog_reader *reader;
    changelog_change change;
    client self;

    client_open(&self, how);
    assert_true(client_add(&self, op, old, new));
    reader = client_finish(&self);
    assert_int_equal(changelog_reader_next_change(reader, &change, NULL), CHANGELOG_OK);
    assert_int_equal(changelog_change_op(change), op);
    for (size_t i = 0; i < how.columns; i++) {
        changelog_value sides[] = {changelog_change_before(change, i),
                                   changelog_change_after(change, i)};

        cl_put(&out, i ? " " : "");
        cl_put(&out, changelog_change_touches(change, i) ? "*" : "");
        for (size_t side = 0; side < 2; side++) {
            char text[32];

            changelog_value_text(sides[side], text, sizeof(text));
            cl_put(&out, side ? ">" : "");
            cl_put(&out, text);
            cl_put(&out, states[changelog_value_state(sides[side])]);
        }
    }
    cl_text_end(&out);
    assert_string_equal(shown, expected);
    changelog_reader_free(reader);
}

static void test_a_whole_old_row_gives_exact_changes(void **state)
{
    setup how = {.identity = CHANGELOG_IDENTITY_FULL, .columns = 4};
    const cl_cell old[] = {cl_number(1), TEXT("a"), TEXT("long"), TEXT("c")};
    const cl_cell new[] = {cl_number(1), TEXT("b"), ABSENT, SQL_NULL};

    (void)state;
    check(how, CHANGELOG_INSERT, NULL, old, "*?>1 *?>a *?>long *?>c");
    check(how, CHANGELOG_UPDATE, old, new, "1>1 *a>b long>long *c>NULL");
    check(how, CHANGELOG_DELETE, old, NULL, "*1>? *a>? *long>? *c>?");
    how.changed_only = true;
    check(how, CHANGELOG_UPDATE, old, new, "1>1 *a>b ?>= *c>NULL");
    check(how, CHANGELOG_DELETE, old, NULL, "*1>? *?>? *?>? *?>?");
    how.keyless = true;
    check(how, CHANGELOG_UPDATE, old, new, "1>1 *a>b long>long *c>NULL");
}

static void test_an_old_key_says_nothing_of_other_columns(void **state)
{
    setup how = {.identity = CHANGELOG_IDENTITY_DEFAULT, .columns = 3};
    const cl_cell key[] = {cl_number(1), SQL_NULL, SQL_NULL};

    (void)state;
    check(how, CHANGELOG_UPDATE, NULL, ROW(cl_number(1), TEXT("b"), ABSENT), "1>1 *?>b ?>=");
    check(how, CHANGELOG_UPDATE, key, ROW(cl_number(2), SQL_NULL, ABSENT), "*1>2 *?>NULL ?>=");
    check(how, CHANGELOG_DELETE, key, NULL, "*1>? *?>? *?>?");
    how.identity = CHANGELOG_IDENTITY_NOTHING;
    check(how, CHANGELOG_UPDATE, NULL, ROW(cl_number(1), TEXT("b"), ABSENT), "*?>1 *?>b ?>=");
    check(how, CHANGELOG_DELETE, NULL, NULL, "*?>? *?>? *?>?");
}

static size_t conversions;

static bool never_absent(const void *context, cl_side side, size_t column)
{
    (void)context, (void)side, (void)column;
    return false;
}

static bool all_but_c2_are_equal(const void *context, size_t column)
{
    (void)context;
    return column != 2;
}

static void count_conversion(const void *context, cl_side side, size_t column, cl_cell *cell)
{
    (void)context, (void)side, (void)column;
    *cell = SQL_NULL;
    conversions++;
}

static void test_only_values_that_are_sent_are_converted(void **state)
{
    static const bool only_c1[10] = {false, true};
    static const struct {
        setup how;
        size_t conversions;
    } cases[] = {{{CHANGELOG_IDENTITY_FULL, 10, false, false, NULL}, 11},
                 {{CHANGELOG_IDENTITY_FULL, 10, false, true, NULL}, 3},
                 {{CHANGELOG_IDENTITY_FULL, 10, false, false, only_c1}, 0}};
    cl_lazy_row row = {NULL, true, never_absent, all_but_c2_are_equal, count_conversion};

    (void)state;
    for (size_t i = 0; i < CL_LENGTH(cases); i++) {
        client self;
        cl_change change = {.op = CHANGELOG_UPDATE, .shape = &self.out.table};

        client_open(&self, cases[i].how);
        conversions = 0;
        cl_row_change_lazily(&self.rules, row, &space, &change);
        assert_int_equal(conversions, cases[i].conversions);
        stream_close(&self.out);
    }
}

/* An update as it really happened, which the reader's account must never contradict. */
typedef struct update {
    cl_cell old[MOST_COLUMNS];
    cl_cell new[MOST_COLUMNS];
} update;

static cl_cell random_cell(uint64_t *seed, size_t column)
{
    static const char *const texts[] = {NULL, "", "a", "b", "out of line", "out of line too"};
    const char *text = texts[random_below(seed, CL_LENGTH(texts))];

    if (column == 0)
        return cl_number((int64_t)random_below(seed, 4));
    return text ? TEXT(text) : SQL_NULL;
}

static bool differs(const update *truth, size_t column)
{
    return !cl_cells_equal(&truth->old[column], &truth->new[column]);
}

/* Makes up an update, and passes on as much of it as a server would. */
static bool add_random_update(client *self, setup how, uint64_t *seed, update *truth)
{
    bool is_full = how.identity == CHANGELOG_IDENTITY_FULL;
    bool is_watched = !how.watched || !is_full;
    bool has_old;
    update sent;

    for (size_t i = 0; i < how.columns; i++) {
        truth->old[i] = truth->new[i] = random_cell(seed, i);
        if (random_below(seed, how.columns) < 2)
            truth->new[i] = random_cell(seed, i);
        sent.old[i] = is_full || i == 0 ? truth->old[i] : SQL_NULL;
        sent.new[i] = truth->new[i];
        if (!differs(truth, i) && truth->new[i].tag == CL_STR && truth->new[i].size > 1)
            sent.new[i] = ABSENT;
        if (how.watched && differs(truth, i) && (how.watched[i] || (i == 0 && !how.keyless)))
            is_watched = true;
    }
    has_old = is_full ||
              (how.identity == CHANGELOG_IDENTITY_DEFAULT && !how.keyless && differs(truth, 0));
    assert_int_equal(client_add(self, CHANGELOG_UPDATE, has_old ? sent.old : NULL, sent.new),
                     is_watched);
    return is_watched;
}

/* Returns whether the value is known, in which case it must be the true one. */
static bool check_value(changelog_value value, const cl_cell *truth)
{
    cl_cell cell = SQL_NULL;
    const char *bytes;
    int64_t number;
    size_t size;

    if (changelog_value_state(value) >= CHANGELOG_UNCHANGED)
        return false;
    if (changelog_value_int64(value, &number))
        cell = cl_number(number);
    else if (changelog_value_bytes(value, &bytes, &size))
        cell = cl_string(CL_STR, (cl_span){(const uint8_t *)bytes, size});
    assert_true(cl_cells_equal(&cell, truth));
    return true;
}

static void check_update(changelog_change change, setup how, const update *truth)
{
    for (size_t i = 0; i < how.columns; i++) {
        bool is_key = i == 0 && !how.keyless;
        bool has_old = check_value(changelog_change_before(change, i), &truth->old[i]);
        bool has_new = check_value(changelog_change_after(change, i), &truth->new[i]);
        bool touches = changelog_change_touches(change, i);

        assert_int_not_equal(changelog_value_state(changelog_change_after(change, i)),
                             CHANGELOG_UNKNOWN);
        if (differs(truth, i))
            assert_true(touches && has_new);
        if (how.identity == CHANGELOG_IDENTITY_FULL) {
            bool is_sent = touches || is_key || !how.changed_only || how.keyless;

            assert_int_equal(touches, differs(truth, i));
            assert_int_equal(has_old, is_sent);
            assert_int_equal(has_new, is_sent);
        } else {
            assert_int_equal(has_old, is_key && how.identity == CHANGELOG_IDENTITY_DEFAULT);
        }
    }
}

static void test_random_updates_read_back_as_they_happened(void **state)
{
    static update truths[30];

    (void)state;
    for (uint64_t round = 1; round <= 400; round++) {
        uint64_t seed = round;
        bool watched[MOST_COLUMNS];
        setup how = {.identity = (changelog_identity) "ffdn"[random_below(&seed, 4)]};
        changelog_reader *reader;
        changelog_change change;
        size_t kept = 0;
        client self;

        how.columns = 1 + random_below(&seed, round % 2 ? 6 : MOST_COLUMNS);
        how.keyless = random_below(&seed, 4) == 0;
        how.changed_only = random_below(&seed, 2);
        how.watched = random_below(&seed, 2) ? watched : NULL;
        for (size_t i = 0; i < how.columns; i++)
            watched[i] = random_below(&seed, 3) == 0;
        client_open(&self, how);
        for (size_t i = 0; i < CL_LENGTH(truths); i++)
            kept += add_random_update(&self, how, &seed, &truths[kept]);
        reader = client_finish(&self);
        for (size_t i = 0; i < kept; i++) {
            assert_int_equal(changelog_reader_next_change(reader, &change, NULL), CHANGELOG_OK);
            check_update(change, how, &truths[i]);
        }
        assert_int_equal(changelog_reader_next_change(reader, &change, NULL), CHANGELOG_END);
        changelog_reader_free(reader);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_whole_old_row_gives_exact_changes),
        cmocka_unit_test(test_an_old_key_says_nothing_of_other_columns),
        cmocka_unit_test(test_only_values_that_are_sent_are_converted),
        cmocka_unit_test(test_random_updates_read_back_as_they_happened),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
