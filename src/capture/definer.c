#include "capture/definer.h"

#include <inttypes.h>

#include "common/point.h"
#include "common/program/notice.h"
#include "common/program/wait.h"

enum {
    SHORTEST_PAUSE_MS = 5000,
    PAUSE_PER_READING_TIME = 1000, /* so that sequences take a tenth of a per cent of a core */
    STEP_PATIENCE_MS = 10,
    FINAL_PATIENCE_MS = 2000
};

void definer_free(definer *self)
{
    cl_buffer_free(&self->types);
    cl_buffer_free(&self->tables);
    cl_buffer_free(&self->sequences);
    cl_buffer_free(&self->gathered);
}

/* `written` is what this process has last written to the file or found in it. */
static changelog_status replace(const definer *self, const char *suffix, cl_buffer *written,
                                const cl_buffer *bytes, changelog_error *error)
{
    capture_file file = {self->eye->run->book.path, "tables", suffix};

    if (written->size == 0 && file_read(file, written, error) < 0)
        return error->code;
    if (cl_spans_equal(cl_buffer_span(written), cl_buffer_span(bytes)))
        return CHANGELOG_OK;
    written->size = 0;
    CL_TRY(file_write(file, cl_buffer_span(bytes), error));
    text_add_bytes(written, bytes->text, bytes->size);
    return CHANGELOG_OK;
}

changelog_status definer_write_types(definer *self, changelog_error *error)
{
    const PGresult *types = self->eye->last.definitions[TYPE_DEFINITIONS];
    CL_AUTO(cl_buffer) bytes = {0};

    for (int row = 0; row < PQntuples(types); row++) {
        definition record = definition_at(types, row);

        definition_write(&bytes, &record);
    }
    return replace(self, TYPES_SUFFIX, &self->types, &bytes, error);
}

/* Another server, or another timeline of this one, may give the same ids to other things. */
static void write_head(const definer *self, cl_buffer *bytes, uint64_t covered)
{
    const server_identity *server = self->eye->server;
    CL_AUTO(cl_buffer) name = {0};

    text_format(&name, "%s %" PRIu32 " %s", server->system, server->timeline, server->database);
    definition_write(bytes, &(definition){DEFINES_POSITION, .number = (int64_t)covered,
                                          .text = text_string(&name)});
}

changelog_status definer_write_tables(definer *self, uint64_t covered, changelog_error *error)
{
    const look *seen = &self->eye->last;
    const PGresult *tables = seen->definitions[TABLE_DEFINITIONS];
    CL_AUTO(cl_buffer) bytes = {0};

    write_head(self, &bytes, covered);
    for (int row = 0; row < PQntuples(tables); row++) {
        definition record = definition_at(tables, row);

        record.number = catalog_find(&seen->found, record.id) != NULL;
        if (record.number || record.more[0] != '\0')
            definition_write(&bytes, &record);
    }
    return replace(self, TABLES_SUFFIX, &self->tables, &bytes, error);
}

static bool is_selected(const definer *self, const definition *sequence)
{
    const catalog_table *owner = catalog_find(&self->eye->last.found, sequence->uses);

    return sequence->uses == 0 ||
           (owner != NULL && !id_list_has(&owner->unsent, (uint32_t)sequence->number));
}

static void end_round(definer *self)
{
    self->next_round_ms =
        clock_ms() + CL_MAX(SHORTEST_PAUSE_MS, PAUSE_PER_READING_TIME * self->round_micros / 1000);
    self->gathered.size = 0;
    self->last_sequence = 0;
    self->round_micros = 0;
}

/* CHANGELOG_END after the last one. */
static changelog_status read_sequences(definer *self, int patience_ms, changelog_error *error)
{
    AUTO_RESULT *found = NULL;
    int64_t began = cl_now();

    CL_TRY(sequences_send(self->eye->db, self->last_sequence, patience_ms, error));
    CL_TRY(server_await(self->eye->db, &found, error));
    self->round_micros += CL_MAX(cl_now() - began, 0);
    if (self->gathered.size == 0)
        write_head(self, &self->gathered, 0);
    for (int row = 0; row < PQntuples(found); row++) {
        definition record = definition_at(found, row);

        self->last_sequence = record.id;
        if (is_selected(self, &record))
            definition_write(&self->gathered, &record);
    }
    if (PQntuples(found) >= SEQUENCES_PER_QUERY)
        return CHANGELOG_OK;
    CL_TRY(replace(self, SEQUENCES_SUFFIX, &self->sequences, &self->gathered, error));
    return CHANGELOG_END;
}

/* A round that the server refuses leaves the former values. The watch notices a lost connection. */
changelog_status definer_step(definer *self, changelog_error *error)
{
    if (clock_ms() < self->next_round_ms || self->eye->db == NULL || self->eye->phase != RESTING ||
        self->eye->probe == NULL)
        return CHANGELOG_OK;

    changelog_status status = read_sequences(self, STEP_PATIENCE_MS, error);
    if (status != CHANGELOG_OK)
        end_round(self);
    return cl_is_library_error(status) || status == CL_ERROR_STOPPED ? status : CHANGELOG_OK;
}

changelog_status definer_finish(definer *self, changelog_error *error)
{
    changelog_status status = CHANGELOG_OK;

    end_round(self);
    while (status == CHANGELOG_OK && self->eye->db != NULL)
        status = read_sequences(self, FINAL_PATIENCE_MS, error);
    if (status >= CHANGELOG_OK || self->eye->db->sqlstate[0] == '\0')
        return CL_MIN(status, CHANGELOG_OK);
    notice_warning("could not read the sequences, so the log keeps their earlier values: %s",
                   error->message);
    return CHANGELOG_OK;
}
