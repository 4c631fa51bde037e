/* One table through Arrow's C stream interface. */
#include "common/error.h"
#include "lib/arrow/records.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

/* The first records give the schema, which is all that some consumers want of a stream. */
#define FIRST_BYTES ((size_t)256 << 10)
#define BATCH_BYTES ((size_t)8 << 20)

typedef struct stream_state {
    changelog_reader *reader;
    changelog_exporter *exporter;
    const changelog_records *model; /* the first, or some without rows if there are none */
    bool model_is_sent;
    bool ended;
    changelog_error error;
    char problem[sizeof(changelog_error) + 16];
} stream_state;

static changelog_status next_records(stream_state *state, size_t max_bytes,
                                     const changelog_records **records)
{
    while (!(*records = changelog_exporter_take(state->exporter)) && !state->ended) {
        changelog_status status =
            changelog_exporter_read(state->exporter, max_bytes, &state->error);

        if (status < 0)
            return status;
        state->ended = status != CHANGELOG_OK;
    }
    return CHANGELOG_OK;
}

static changelog_status check_shape(stream_state *state, const changelog_records *records)
{
    const cl_relation *first = &state->model->table->description.relations[CHANGELOG_REPORTED];
    const cl_relation *next = &records->table->description.relations[CHANGELOG_REPORTED];
    char lsn[20];

    if (first->id != next->id &&
        (strcmp(first->schema, next->schema) != 0 || strcmp(first->name, next->name) != 0))
        return cl_fail(&state->error, CHANGELOG_ERROR_USAGE, "Choose one table.",
                       "an Arrow stream holds one table, but both \"%s\".\"%s\" and \"%s\".\"%s\" "
                       "have changes",
                       first->schema, first->name, next->schema, next->name);
    if (cl_records_same_schema((const cl_records *)state->model, (const cl_records *)records))
        return CHANGELOG_OK;
    changelog_lsn_text(records->first_lsn, lsn, sizeof(lsn));
    return cl_fail(&state->error, CHANGELOG_ERROR_USAGE,
                   "Use an exporter, which gives each shape its own batches, or begin later.",
                   "an Arrow stream has one schema, but the columns of \"%s\".\"%s\" change at %s",
                   next->schema, next->name, lsn);
}

static int report(stream_state *state, changelog_status status)
{
    if (status == CHANGELOG_OK)
        return 0;
    snprintf(state->problem, sizeof(state->problem), "%s%s%s", state->error.message,
             state->error.hint[0] ? "\nhint: " : "", state->error.hint);
    return status == CHANGELOG_ERROR_MEMORY  ? ENOMEM
           : status == CHANGELOG_ERROR_USAGE ? EINVAL
                                             : EIO;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema)
{
    stream_state *state = stream->private_data;

    return report(state, changelog_records_schema(state->model, schema, &state->error));
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *array)
{
    stream_state *state = stream->private_data;
    const changelog_records *records = NULL;
    changelog_status status;

    array->release = NULL;
    if (state->problem[0])
        return report(state, state->error.code);
    if (!state->model_is_sent) {
        state->model_is_sent = true;
        return report(state, changelog_records_array(state->model, array, &state->error));
    }
    status = next_records(state, BATCH_BYTES, &records);
    if (records)
        status = check_shape(state, records);
    if (records && status == CHANGELOG_OK)
        status = changelog_records_array(records, array, &state->error);
    changelog_records_release(records);
    return report(state, status);
}

static const char *get_last_error(struct ArrowArrayStream *stream)
{
    const stream_state *state = stream->private_data;

    return state->problem[0] ? state->problem : NULL;
}

static void release(struct ArrowArrayStream *stream)
{
    stream_state *state = stream->private_data;

    changelog_records_release(state->model);
    changelog_exporter_free(state->exporter);
    changelog_reader_free(state->reader);
    free(state);
    stream->release = NULL;
}

static changelog_status begin(stream_state *state, unsigned flags)
{
    cl_records *empty;

    state->exporter = changelog_exporter_new(state->reader, flags, NULL, NULL);
    if (!state->exporter)
        return cl_fail_memory(&state->error);
    CL_TRY(next_records(state, FIRST_BYTES, &state->model));
    if (state->model)
        return CHANGELOG_OK;
    if (!(empty = cl_records_new(NULL, NULL, flags)))
        return cl_fail_memory(&state->error);
    state->model = &empty->shown;
    return cl_records_finish(empty, &state->error);
}

changelog_status changelog_reader_stream(changelog_reader *reader, unsigned flags,
                                         struct ArrowArrayStream *stream, changelog_error *error)
{
    stream_state *state = calloc(1, sizeof(*state));
    changelog_status status;

    if (!state) {
        stream->release = NULL;
        changelog_reader_free(reader);
        return cl_fail_memory(error);
    }
    *stream = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release, state};
    state->reader = reader;
    status = begin(state, flags);
    if (status != CHANGELOG_OK) {
        if (error)
            *error = state->error;
        release(stream);
    }
    return status;
}
