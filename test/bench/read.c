/* Reads a recorded stream in one of three ways, each doing more than the last, and prints the
 * seconds. */
#include "lib/unpacker.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define CHUNK_BYTES ((size_t)8 << 20)

/* Checksums and decompresses every frame: the least that any reader has to do. */
static changelog_status unpack(const char *path, changelog_error *error)
{
    cl_unpacker unpacker = {.max_row_size = UINT64_MAX};
    changelog_status status = cl_input_add(&unpacker.input, path, -1, error);
    cl_buffer plain = {0};
    cl_unpacked frame;

    while (status == CHANGELOG_OK &&
           (status = cl_unpacker_next(&unpacker, &frame, error)) == CHANGELOG_OK) {
        uint8_t *room = cl_buffer_reserve(&plain, frame.part.body.plain_size);

        if (!room || !cl_body_expand(&frame.part.body, room))
            status = cl_fail(error, CHANGELOG_ERROR_DAMAGED, NULL, "a body does not decompress");
    }
    cl_buffer_free(&plain);
    cl_unpacker_free(&unpacker);
    return status;
}

static changelog_status read_batches(changelog_reader *reader, changelog_error *error)
{
    const changelog_transaction *txn;
    const changelog_batch *batch;
    changelog_status status;

    while ((status = changelog_reader_next(reader, &txn, error)) == CHANGELOG_OK)
        while (changelog_reader_next_batch(reader, &batch, error) == CHANGELOG_OK)
            continue;
    return status;
}

static changelog_status export_arrow(changelog_reader *reader, changelog_error *error)
{
    changelog_exporter *exporter = changelog_exporter_new(reader, 0, NULL, NULL);
    changelog_status status = exporter ? CHANGELOG_OK : cl_fail_memory(error);

    while (status == CHANGELOG_OK) {
        const changelog_records *records;

        status = changelog_exporter_read(exporter, CHUNK_BYTES, error);
        while ((records = changelog_exporter_take(exporter)))
            changelog_records_release(records);
    }
    changelog_exporter_free(exporter);
    return status;
}

static changelog_status decode(const char *path, bool to_arrow, changelog_error *error)
{
    changelog_reader *reader = changelog_reader_new();
    changelog_status status =
        reader ? changelog_reader_add_file(reader, path, error) : cl_fail_memory(error);

    if (status == CHANGELOG_OK)
        status = to_arrow ? export_arrow(reader, error) : read_batches(reader, error);
    changelog_reader_free(reader);
    return status;
}

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    changelog_error error = {.message = "usage: read unpack|batches|arrow FILE"};
    changelog_status status = CHANGELOG_ERROR_USAGE;
    double started = now();

    if (argc == 3 && strcmp(argv[1], "unpack") == 0)
        status = unpack(argv[2], &error);
    else if (argc == 3)
        status = decode(argv[2], strcmp(argv[1], "arrow") == 0, &error);
    if (status != CHANGELOG_END) {
        (void)fprintf(stderr, "error: %s\n", error.message);
        return EXIT_FAILURE;
    }
    printf("%f\n", now() - started);
    return EXIT_SUCCESS;
}
