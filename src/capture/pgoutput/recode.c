#include "capture/pgoutput/recode.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>

#include "common/utf8.h"

/* A character of up to 4 bytes may be two in Unicode. */
typedef struct known_character {
    uint32_t code;
    char utf8[12]; /* "" if there is none */
} known_character;

const char *encoding_to_recode(const session *db)
{
    const char *name = PQparameterStatus(db->connection, "server_encoding");

    return strcmp(name, "UTF8") == 0 || strcmp(name, "SQL_ASCII") == 0 ? NULL : name;
}

static changelog_status look_up(inquiry *ask, cl_span bytes, const char **utf8,
                                changelog_error *error)
{
    known_character asked = {(uint32_t)binary_number(bytes.data, bytes.size), ""};
    known_character **found = tfind(&asked, &ask->characters, compare_ids);
    AUTO_RESULT *answer = NULL;

    if (found == NULL) {
        changelog_status status = server_query(
            ask->db, &answer, error,
            "SELECT convert_from(decode('%" PRIx32 "', 'hex'), getdatabaseencoding())", asked.code);

        /* Class 22 is for bad data. */
        if (status != CHANGELOG_OK && strncmp(ask->db->sqlstate, "22", 2) != 0)
            return status;
        TEXT_COPY(asked.utf8, answer ? PQgetvalue(answer, 0, 0) : "");
        found = allocated(tsearch(memcpy(allocated(malloc(sizeof(asked))), &asked, sizeof(asked)),
                                  &ask->characters, compare_ids));
    }
    *utf8 = (*found)->utf8;
    return CHANGELOG_OK;
}

static changelog_status recode_cell(inquiry *ask, cl_cell *cell, cl_arena *room,
                                    changelog_error *error)
{
    CL_AUTO(cl_buffer) result = {0};
    cl_span rest = cl_cell_span(cell);

    CL_TRY(inquiry_connect(ask, error));

    int encoding = pg_char_to_encoding(encoding_to_recode(ask->db));
    while (rest.size > 0) {
        size_t size = cl_ascii_length(rest);
        const char *utf8 = "";

        text_add_bytes(&result, (const char *)rest.data, size);
        if (size == 0) {
            size = CL_MIN((size_t)PQmblen((const char *)rest.data, encoding), rest.size);
            CL_TRY(look_up(ask, (cl_span){rest.data, size}, &utf8, error));
            if (*utf8 == '\0') {
                cell->tag = CL_BIN;
                return CHANGELOG_OK;
            }
            text_add(&result, utf8);
        }
        rest = (cl_span){rest.data + size, rest.size - size};
    }
    cell->bytes = allocated(cl_arena_string(room, cl_buffer_span(&result)));
    cell->size = (uint32_t)result.size;
    return CHANGELOG_OK;
}

changelog_status recode_cells(inquiry *ask, cl_cell *cells, size_t count, cl_arena *room,
                              changelog_error *error)
{
    for (cl_cell *cell = cells; cell < cells + count; cell++)
        if (cell->tag == CL_STR && cl_ascii_length(cl_cell_span(cell)) < cell->size)
            CL_TRY(recode_cell(ask, cell, room, error));
    return CHANGELOG_OK;
}
