/* The public API, on streams whose contents the tests choose. */
#include "support.h"

#include "format/batch.h"

static changelog_reader *reader_of(const stream *out, const char *option, const char *value)
{
    changelog_reader *reader = changelog_reader_new();

    if (option)
        assert_int_equal(changelog_reader_set(reader, option, value, NULL), CHANGELOG_OK);
    assert_int_equal(changelog_reader_feed(reader, out->bytes.data, out->bytes.size, NULL),
                     CHANGELOG_OK);
    return reader;
}

static const changelog_transaction *next(changelog_reader *reader, changelog_outcome outcome)
{
    const changelog_transaction *txn;

    assert_int_equal(changelog_reader_next(reader, &txn, NULL), CHANGELOG_OK);
    assert_int_equal(changelog_transaction_outcome(txn), outcome);
    return txn;
}

static changelog_change next_change(changelog_reader *reader)
{
    changelog_change change;

    assert_int_equal(changelog_reader_next_change(reader, &change, NULL), CHANGELOG_OK);
    return change;
}

static void expect_nothing_more(changelog_reader *reader)
{
    const changelog_transaction *txn;

    assert_int_equal(changelog_reader_next(reader, &txn, NULL), CHANGELOG_AGAIN);
}

static void add_update(stream *out, changelog_old_row old_row, int64_t id, int64_t bitmap)
{
    const cl_cell absent = {.tag = CL_ABSENT};
    cl_cell after[] = {cl_number(id), {.tag = CL_NULL}, absent};
    cl_cell before[] = {absent, cl_string(CL_STR, cl_span_of("was"))};
    size_t before_columns = old_row == CHANGELOG_OLD_EXACT && bitmap & 2 ? 2 : 0;

    assert_true(
        cl_writer_add(&out->writer, &(cl_change){CHANGELOG_UPDATE, old_row, &out->table, after,
                                                 before, before_columns, cl_number(bitmap), NULL}));
}

static void the_four_states_stay_apart(void **state)
{
    const size_t untouched[] = {0, 2};
    const size_t misspelled[] = {0, CHANGELOG_NO_COLUMN};
    changelog_reader *reader;
    changelog_change change;
    int64_t number = -1;
    stream out;

    (void)state;
    stream_open(&out, CL_DEFAULT_FRAME_SIZE, true);
    add_update(&out, CHANGELOG_OLD_KEY, 5, 2);
    stream_commit(&out, 10);
    reader = reader_of(&out, NULL, NULL);
    next(reader, CHANGELOG_COMMITTED);
    change = next_change(reader);
    assert_int_equal(changelog_value_state(changelog_change_after(change, 0)), CHANGELOG_VALUE);
    assert_int_equal(changelog_value_state(changelog_change_after(change, 1)), CHANGELOG_NULL);
    assert_int_equal(changelog_value_state(changelog_change_after(change, 2)), CHANGELOG_UNCHANGED);
    assert_int_equal(changelog_value_state(changelog_change_after(change, 3)), CHANGELOG_UNKNOWN);
    assert_int_equal(changelog_value_state(changelog_change_before(change, 1)), CHANGELOG_UNKNOWN);
    assert_false(changelog_value_int64(changelog_change_after(change, 1), &number));
    assert_true(changelog_value_int64(changelog_change_before(change, 0), &number));
    assert_int_equal(number, 5);
    assert_true(changelog_change_touches(change, 1));
    assert_false(changelog_change_touches_any(change, untouched, 2));
    assert_true(changelog_change_touches_any(change, misspelled, 2));
    changelog_reader_free(reader);
    stream_close(&out);
}

static void batches_are_filtered_and_keep_their_seqs(void **state)
{
    const changelog_batch *batch;
    changelog_reader *reader;
    stream out;

    (void)state;
    stream_open(&out, CL_DEFAULT_FRAME_SIZE, true);
    add_update(&out, CHANGELOG_OLD_EXACT, 0, 0);
    stream_commit(&out, 10);
    for (int64_t id = 0; id < 30; id++) {
        add_update(&out, CHANGELOG_OLD_EXACT, id, id % 3 ? 0 : 2);
        stream_insert(&out, id, cl_span_of(""));
    }
    stream_commit(&out, 20);
    reader = reader_of(&out, "watch-columns", " T ( C1 ) ");
    assert_int_equal(changelog_transaction_lsn(next(reader, CHANGELOG_COMMITTED)), 20);
    assert_int_equal(changelog_reader_next_batch(reader, &batch, NULL), CHANGELOG_OK);
    assert_int_equal(changelog_batch_rows(batch), 10);
    for (size_t row = 0; row < 10; row++) {
        assert_int_equal(changelog_batch_seqs(batch)[row], 6 * row);
        assert_int_equal(changelog_vector_int64(changelog_batch_before(batch, 0))[row], 3 * row);
        assert_int_equal(changelog_vector_states(changelog_batch_before(batch, 1))[row],
                         CHANGELOG_VALUE);
    }
    assert_int_equal(changelog_reader_next_batch(reader, &batch, NULL), CHANGELOG_OK);
    assert_int_equal(changelog_batch_rows(batch), 30);
    assert_int_equal(changelog_reader_next_batch(reader, &batch, NULL), CHANGELOG_END);
    changelog_reader_free(reader);
    stream_close(&out);
}

/* Streams ids 0 to 99, withdraws all but 30, adds id 500, and prepares at LSN 40. */
static void write_prepared(stream *out)
{
    cl_writer_begin(&out->writer, 9, true, 0);
    for (int64_t id = 0; id < 100; id++)
        stream_insert(out, id, cl_span_of("0123456789"));
    assert_true(cl_writer_end(&out->writer, (cl_head){.kind = CL_FRAME_ROLLBACK, .count = 30}));
    cl_writer_begin(&out->writer, 9, true, 30);
    stream_insert(out, 500, cl_span_of(""));
    assert_true(cl_writer_end(
        &out->writer,
        (cl_head){.kind = CL_FRAME_PREPARE, .lsn = 40, .gid = "g", .context = "{ \"a\" : 1 }"}));
}

static void a_prepared_transaction_holds_back_confirmation(void **state)
{
    const changelog_transaction *txn;
    changelog_reader *reader;
    int64_t id;
    stream out;

    (void)state;
    stream_open(&out, CL_SMALLEST_FRAME_SIZE, true);
    write_prepared(&out);
    reader = reader_of(&out, "spool-memory", "300B");
    expect_nothing_more(reader);
    assert_int_equal(changelog_reader_confirmable(reader, 55), 40);

    out.bytes.size = 0;
    stream_reconnect(&out);
    cl_writer_begin(&out.writer, 9, true, 0);
    assert_true(cl_writer_end(&out.writer, (cl_head){.kind = CL_FRAME_COMMIT_PREPARED, .lsn = 60}));
    assert_int_equal(changelog_reader_feed(reader, out.bytes.data, out.bytes.size, NULL),
                     CHANGELOG_OK);
    txn = next(reader, CHANGELOG_COMMITTED);
    assert_string_equal(changelog_transaction_context(txn), "{\"a\":1}");
    for (int64_t seq = 0; seq <= 30; seq++) {
        changelog_change change = next_change(reader);

        assert_int_equal(changelog_change_seq(change), seq);
        assert_true(changelog_value_int64(changelog_change_after(change, 0), &id));
        assert_int_equal(id, seq < 30 ? seq : 500);
    }
    expect_nothing_more(reader);
    assert_int_equal(changelog_reader_confirmable(reader, 55), 60);
    changelog_reader_free(reader);
    stream_close(&out);
}

static void uncommitted_changes_come_with_their_outcomes(void **state)
{
    const changelog_transaction *txn;
    changelog_reader *reader;
    stream out;

    (void)state;
    stream_open(&out, CL_DEFAULT_FRAME_SIZE, true);
    write_prepared(&out);
    cl_writer_begin(&out.writer, 11, true, 0);
    stream_insert(&out, 1, cl_span_of(""));
    assert_true(cl_writer_flush(&out.writer));
    stream_reconnect(&out);
    stream_insert(&out, 2, cl_span_of(""));
    stream_commit(&out, 70);

    reader = reader_of(&out, "uncommitted", "on");
    next(reader, CHANGELOG_IN_PROGRESS);
    assert_int_equal(changelog_transaction_kept(next(reader, CHANGELOG_ROLLED_BACK)), 30);
    next(reader, CHANGELOG_IN_PROGRESS);
    assert_int_equal(changelog_change_seq(next_change(reader)), 30);
    assert_string_equal(changelog_transaction_gid(next(reader, CHANGELOG_PREPARED)), "g");
    next(reader, CHANGELOG_IN_PROGRESS);
    txn = next(reader, CHANGELOG_ABORTED);
    assert_int_equal(changelog_transaction_xid(txn), 11);
    next(reader, CHANGELOG_COMMITTED);
    expect_nothing_more(reader);
    changelog_reader_free(reader);
    stream_close(&out);
}

static const changelog_table *load(const cl_description *description)
{
    const changelog_table *table;
    cl_buffer bytes = {0};

    cl_description_write(&bytes, description);
    assert_int_equal(changelog_table_load(bytes.data, bytes.size, &table, NULL), CHANGELOG_OK);
    cl_buffer_free(&bytes);
    return table;
}

static void descriptions_are_compared_by_id(void **state)
{
    static const uint8_t kinds[] = {CHANGELOG_KIND_INT32, CHANGELOG_KIND_INT32,
                                    CHANGELOG_KIND_INT32, CHANGELOG_KIND_INT32,
                                    CHANGELOG_KIND_INT32};
    static const changelog_difference_kind expected[] = {
        CHANGELOG_TABLE_RENAMED,  CHANGELOG_COLUMN_DROPPED, CHANGELOG_COLUMN_RENAMED,
        CHANGELOG_COLUMN_RETYPED, CHANGELOG_COLUMN_ADDED,   CHANGELOG_COLUMN_ADDED};
    cl_arena arena = {0};
    cl_description old = describe(&arena, 1, "a", kinds, 4);
    cl_description new = describe(&arena, 1, "b", kinds, 5);
    const changelog_table *tables[4] = {load(&old)};
    changelog_difference found[8];
    int64_t fill = 0;

    (void)state;
    new.columns[1].name = "renamed";
    new.columns[2].types[0].modifier = 9;
    new.columns[3].id = 5;
    new.columns[3].fill = cl_number(7);
    new.columns[4].id = 6;
    tables[1] = load(&new);
    assert_int_equal(changelog_table_diff(tables[0], tables[0], NULL, 0), 0);
    assert_int_equal(changelog_table_diff(tables[0], tables[1], found, 8), CL_LENGTH(expected));
    for (size_t i = 0; i < CL_LENGTH(expected); i++)
        assert_int_equal(found[i].kind, expected[i]);
    assert_true(changelog_value_int64(found[4].fill, &fill));
    assert_int_equal(fill, 7);
    assert_int_equal(changelog_value_state(found[5].fill), CHANGELOG_NULL);

    new.storage++;
    tables[2] = load(&new);
    changelog_table_diff(tables[0], tables[2], found, 8);
    assert_int_equal(changelog_value_state(found[5].fill), CHANGELOG_UNKNOWN);

    new = describe(&arena, 2, "a", kinds, 4);
    tables[3] = load(&new);
    assert_int_equal(changelog_table_diff(tables[0], tables[3], found, 8), 1);
    assert_int_equal(found[0].kind, CHANGELOG_TABLE_REPLACED);
    for (size_t i = 0; i < CL_LENGTH(tables); i++)
        changelog_table_release(tables[i]);
    cl_arena_free(&arena);
}

/* One frame says that 65,536 rows all hold the same 2 kB, which is twice the limit. */
static void a_few_bytes_cannot_stand_for_too_many(void **state)
{
    static const uint8_t bytes[2048];
    changelog_error error;
    cl_buffer lines = {0};
    stream out;

    (void)state;
    stream_open(&out, 4 * CL_MAX_BODY_SIZE, true);
    for (int row = 0; row < CL_MAX_CHANGES; row++)
        stream_insert(&out, 1, (cl_span){bytes, sizeof(bytes)});
    stream_commit(&out, 1);
    assert_true(out.bytes.size < 1000);
    assert_int_equal(read_lines(cl_buffer_span(&out.bytes), 1000, NULL, &lines, &error),
                     CHANGELOG_ERROR_DAMAGED);
    assert_non_null(strstr(error.message, "beyond the limit"));
    cl_buffer_free(&lines);
    stream_close(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_four_states_stay_apart),
        cmocka_unit_test(batches_are_filtered_and_keep_their_seqs),
        cmocka_unit_test(a_prepared_transaction_holds_back_confirmation),
        cmocka_unit_test(uncommitted_changes_come_with_their_outcomes),
        cmocka_unit_test(a_few_bytes_cannot_stand_for_too_many),
        cmocka_unit_test(descriptions_are_compared_by_id),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
