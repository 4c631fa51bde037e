/* Whatever a killed receiver leaves reads right, and any other damage is announced. */
#include "support.h"

#include <stdlib.h>

#define TRANSACTIONS 5

/* A small transaction, one of several frames, one in pieces, and rows that end like a START begins.
 */
static void write_transaction(stream *out, int number)
{
    static uint8_t noise[1500];
    uint64_t seed = 4;

    for (size_t i = 0; i < sizeof(noise); i++)
        noise[i] = (uint8_t)random_next(&seed);
    if (number == 1)
        for (int64_t id = 0; id < 60; id++)
            stream_insert(out, id, (cl_span){noise, (size_t)id % 5});
    stream_insert(out, number,
                  number == 2 ? (cl_span){noise, sizeof(noise)}
                              : (cl_span){(const uint8_t *)"\xC9\0\0", (size_t)number % 4});
    stream_commit(out, 1000 + (uint64_t)number);
}

/* `ends` gets the size of the stream after each transaction, without the newline. */
static void write_from(stream *out, int first, size_t *ends)
{
    for (int number = first; number < TRANSACTIONS; number++) {
        write_transaction(out, number);
        if (ends)
            ends[number] = out->bytes.size - 1;
    }
}

typedef struct sample {
    stream whole;
    size_t ends[TRANSACTIONS];
    cl_buffer expected;
    cl_buffer lines;
} sample;

static int make_sample(void **state)
{
    sample *each = *state = calloc(1, sizeof(sample));

    stream_open(&each->whole, CL_SMALLEST_FRAME_SIZE, true);
    write_from(&each->whole, 0, each->ends);
    return read_lines(cl_buffer_span(&each->whole.bytes), SIZE_MAX / 2, NULL, &each->expected,
                      NULL) != CHANGELOG_END;
}

static int free_sample(void **state)
{
    sample *each = *state;

    stream_close(&each->whole);
    cl_buffer_free(&each->expected);
    cl_buffer_free(&each->lines);
    free(each);
    return 0;
}

static void expect_everything(sample *each, cl_span bytes, size_t piece, const char *const *options)
{
    changelog_error error = {0};

    if (read_lines(bytes, piece, options, &each->lines, &error) != CHANGELOG_END)
        fail_msg("%s", error.message);
    assert_string_equal(each->lines.data, each->expected.data);
}

static size_t count_lines(const cl_buffer *lines)
{
    size_t count = 0;

    for (size_t i = 0; i < lines->size; i++)
        count += lines->data[i] == '\n';
    return count;
}

static int whole_transactions(const sample *each, size_t size)
{
    int count = 0;

    while (count < TRANSACTIONS && each->ends[count] <= size)
        count++;
    return count;
}

static void pieces_of_any_size(void **state)
{
    static const char *const on_disk[] = {"spool-memory", "0", NULL};
    sample *each = *state;

    assert_int_equal(count_lines(&each->expected), 60 + TRANSACTIONS);
    for (size_t piece = 1; piece < 40; piece++)
        expect_everything(each, cl_buffer_span(&each->whole.bytes), piece,
                          piece % 2 ? on_disk : NULL);
}

static void a_cut_end_gives_whole_transactions(void **state)
{
    sample *each = *state;

    for (size_t size = 0; size <= each->whole.bytes.size; size++) {
        size_t whole = (size_t)whole_transactions(each, size);

        assert_int_equal(
            read_lines((cl_span){each->whole.bytes.data, size}, 500, NULL, &each->lines, NULL),
            CHANGELOG_END);
        assert_int_equal(count_lines(&each->lines), whole + (whole > 1 ? 60 : 0));
        assert_memory_equal(each->lines.data, each->expected.data, each->lines.size);
    }
}

static void restarts_lose_and_repeat_nothing(void **state)
{
    sample *each = *state;
    uint64_t seed = 5;

    for (size_t size = 0; size <= each->whole.bytes.size; size++) {
        stream out;

        stream_open(&out, CL_SMALLEST_FRAME_SIZE, size % 2);
        cl_buffer_append(&out.bytes, each->whole.bytes.data, size);
        /* Some receivers are killed again within their start frame. */
        for (size_t again = random_below(&seed, 3); again; again--)
            cl_buffer_append(&out.bytes, each->whole.bytes.data, random_below(&seed, 30));
        write_from(&out,
                   (int)random_below(
                       &seed, (size_t)CL_MIN(whole_transactions(each, size), TRANSACTIONS - 1) + 1),
                   NULL);
        expect_everything(each, cl_buffer_span(&out.bytes), size % 3 ? 4096 : 7, NULL);
        stream_close(&out);
    }
}

static void every_flipped_bit_is_an_error(void **state)
{
    sample *each = *state;
    cl_buffer *bytes = &each->whole.bytes;

    for (size_t bit = 0; bit < 8 * bytes->size; bit++) {
        changelog_error error;

        bytes->data[bit / 8] ^= (uint8_t)(1 << bit % 8);
        if (read_lines(cl_buffer_span(bytes), bytes->size, NULL, &each->lines, &error) >= 0)
            fail_msg("bit %zu of byte %zu went unnoticed", bit % 8, bit / 8);
        assert_true(error.offset <= bit / 8);
        assert_memory_equal(each->lines.data, each->expected.data, each->lines.size);
        bytes->data[bit / 8] ^= (uint8_t)(1 << bit % 8);
    }
}

/* A row may hold a whole stream. Cut off, it must not be taken for a restart. */
static void frames_inside_a_value_stay_data(void **state)
{
    sample *each = *state;
    stream outer;

    stream_open(&outer, CL_DEFAULT_FRAME_SIZE, false);
    stream_insert(&outer, 1, cl_buffer_span(&each->whole.bytes));
    stream_insert(&outer, 2, (cl_span){cl_signature().data, 7});
    stream_commit(&outer, 1);
    assert_int_equal(read_lines((cl_span){outer.bytes.data, outer.bytes.size - 9}, 999, NULL,
                                &each->lines, NULL),
                     CHANGELOG_END);
    assert_int_equal(each->lines.size, 0);
    assert_int_equal(read_lines(cl_buffer_span(&outer.bytes), 999, NULL, &each->lines, NULL),
                     CHANGELOG_END);
    assert_non_null(strstr((char *)each->lines.data, "{\"base64\":\"wXBnY2xvZw==\"}"));
    stream_close(&outer);
}

static void a_missing_frame_is_an_error_or_a_whole_transaction(void **state)
{
    sample *each = *state;
    cl_span bytes = cl_buffer_span(&each->whole.bytes);
    cl_envelope frame;

    for (size_t at = 0; at < each->ends[2]; at += frame.extent + 1) {
        cl_buffer rest = {0};

        assert_int_equal(cl_envelope_open((cl_span){bytes.data + at, bytes.size - at}, &frame),
                         CL_ENVELOPE_WHOLE);
        cl_buffer_append(&rest, bytes.data, at);
        cl_buffer_append(&rest, bytes.data + at + frame.extent, bytes.size - at - frame.extent);
        assert_true(read_lines(cl_buffer_span(&rest), 999, NULL, &each->lines, NULL) < 0);
        cl_buffer_free(&rest);
    }
}

/* Seals damaged payloads anew, so that the damage reaches the decoders. */
static void malformed_bodies_are_refused_safely(void **state)
{
    sample *each = *state;
    size_t refused = 0;
    uint64_t seed = 6;
    stream plain;

    stream_open(&plain, CL_SMALLEST_FRAME_SIZE, false);
    write_from(&plain, 0, NULL);
    for (size_t round = 0; round < 4000; round++) {
        cl_buffer bytes = {0};
        cl_envelope frame;

        for (size_t at = 0; at < plain.bytes.size; at += frame.extent + 1) {
            cl_buffer copy = {0};
            cl_span sealed;

            cl_envelope_open((cl_span){plain.bytes.data + at, plain.bytes.size - at}, &frame);
            cl_buffer_append(&copy, plain.bytes.data, CL_MAX_HEADER_SIZE);
            cl_buffer_append(&copy, frame.payload.data, frame.payload.size);
            if (random_below(&seed, 6) == 0)
                copy.data[CL_MAX_HEADER_SIZE + random_below(&seed, frame.payload.size)] =
                    (uint8_t)random_next(&seed);
            sealed = cl_envelope_seal(&copy, frame.kind, frame.flags);
            cl_buffer_append(&bytes, sealed.data, sealed.size);
            cl_buffer_free(&copy);
        }
        refused += read_lines(cl_buffer_span(&bytes), bytes.size, NULL, &each->lines, NULL) < 0;
        cl_buffer_free(&bytes);
    }
    assert_in_range(refused, 1000, 3900);
    stream_close(&plain);
}

static void unknown_frames_are_skipped_or_refused(void **state)
{
    sample *each = *state;

    for (int kind = CL_FRAME_BLOCK + 1; kind < 16; kind++) {
        cl_buffer frame = {0};
        cl_buffer bytes = {0};
        cl_span sealed = cl_frame_write(&frame, &(cl_head){.kind = (cl_frame_kind)kind}, 0,
                                        cl_span_of("new"), NULL);

        cl_buffer_append(&bytes, each->whole.bytes.data, each->whole.bytes.size);
        cl_buffer_append(&bytes, sealed.data, sealed.size);
        assert_int_equal(read_lines(cl_buffer_span(&bytes), 999, NULL, &each->lines, NULL),
                         kind < CL_FRAME_FIRST_SKIPPABLE ? CHANGELOG_ERROR_VERSION : CHANGELOG_END);
        cl_buffer_free(&frame);
        cl_buffer_free(&bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pieces_of_any_size),
        cmocka_unit_test(a_cut_end_gives_whole_transactions),
        cmocka_unit_test(restarts_lose_and_repeat_nothing),
        cmocka_unit_test(every_flipped_bit_is_an_error),
        cmocka_unit_test(frames_inside_a_value_stay_data),
        cmocka_unit_test(a_missing_frame_is_an_error_or_a_whole_transaction),
        cmocka_unit_test(malformed_bodies_are_refused_safely),
        cmocka_unit_test(unknown_frames_are_skipped_or_refused),
    };

    return cmocka_run_group_tests(tests, make_sample, free_sample);
}
