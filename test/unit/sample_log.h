/* A log in a temporary folder, of transactions whose contents follow from their index. */
#ifndef TEST_SAMPLE_LOG_H
#define TEST_SAMPLE_LOG_H

#include "support.h"

#include <sys/types.h>

#define LSN(index) (((uint64_t)(index) + 1) * 100)

#define expect_ok(call) assert_int_equal(call, CHANGELOG_OK)

extern char folder[];

/* A test's setup and teardown. */
int make_folder(void **state);
int remove_folder(void **state);

/* The path lasts until the next call. */
const char *in_log(const char *name);
void overwrite(const char *path, const void *bytes, size_t size, off_t offset);

int64_t time_of(size_t index);
void add_rows(stream *out, size_t index);
void send_transaction(stream *out, size_t index);
/* Takes the frame at `*at` of a stream. */
cl_span next_frame(const stream *in, size_t *at);

changelog_writer *open_writer(const char *segment_size);
void append_all(changelog_writer *writer, stream *in, size_t at);
void write_log(size_t count, const char *segment_size);

changelog_reader *open_reader(unsigned flags);
/* These check the transactions from `*index` on, and return the status that ended them. */
changelog_status read_on(changelog_reader *reader, size_t *index);
changelog_status read_log(size_t *index);

#endif
