/* The input is a stream. How it is cut into pieces must not change what a reader delivers. */
#include "fuzz.h"

static changelog_reader *new_reader(const char *const *options)
{
    changelog_reader *reader = changelog_reader_new();

    for (; options && *options; options += 2)
        REQUIRE(changelog_reader_set(reader, options[0], options[1], NULL) == CHANGELOG_OK);
    return reader;
}

static changelog_status read_in_pieces(cl_span input, size_t piece, const char *const *options,
                                       digest *seen)
{
    changelog_reader *reader = new_reader(options);
    changelog_status status = CHANGELOG_AGAIN;

    for (size_t at = 0; at < input.size && status == CHANGELOG_AGAIN; at += piece) {
        changelog_reader_feed(reader, input.data + at, CL_MIN(piece, input.size - at), NULL);
        status = consume_changes(reader, seen);
    }
    changelog_reader_finish(reader);
    status = consume_changes(reader, seen);
    changelog_reader_free(reader);
    return status;
}

/* Writers escape the signature, because half of such a frame looks like a restart. */
static bool hides_a_start(cl_span input)
{
    cl_envelope envelope;
    cl_span frame;

    while (take_frame(&input, &envelope, &frame)) {
        size_t own = envelope.kind == CL_FRAME_START ? CL_MIN(3, envelope.payload.size) : 0;

        if (memmem(envelope.payload.data + own, envelope.payload.size - own, cl_signature().data,
                   cl_signature().size))
            return true;
    }
    return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const filtered[] = {
        "uncommitted", "on", "exclude-columns", "*(b*)", "watch-columns", "*(*1*), t(*)", NULL};
    cl_span input = {data, size};
    digest whole = {0};
    digest pieces = {0};
    changelog_reader *reader = new_reader(NULL);
    bool failed = read_in_pieces(input, size, NULL, &whole) < 0;

    if (!hides_a_start(input)) {
        REQUIRE(failed == (read_in_pieces(input, 1 + size % 97, NULL, &pieces) < 0));
        REQUIRE(whole.checksum == pieces.checksum && whole.lsn == pieces.lsn);
    }
    read_in_pieces(input, size, filtered, &(digest){0});

    changelog_reader_feed(reader, data, size, NULL);
    consume_as_arrow(reader, size % 4);
    changelog_reader_free(reader);
    return 0;
}
