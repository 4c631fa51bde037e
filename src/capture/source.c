#include "capture/source.h"

#include "capture/rewrite.h"

const source *source_named(const char *plugin)
{
    if (*plugin == '\0' || strcmp(plugin, pg_changelog_source.plugin) == 0)
        return &pg_changelog_source;
    return strcmp(plugin, pgoutput_source.plugin) == 0 ? &pgoutput_source : NULL;
}

changelog_status source_of_log(const capture_state *state, const source **chosen,
                               changelog_error *error)
{
    const source *own = source_named(state->plugin);

    if (own == NULL)
        return cl_fail(error, CL_ERROR_REFUSED, "Use a later release.",
                       "the log is fed by the unknown plugin \"%s\"", state->plugin);
    *chosen = *chosen ? *chosen : own;
    return CHANGELOG_OK;
}

changelog_status channel_open(channel *from, server_address *address, server_mode mode,
                              changelog_error *error)
{
    from->address = address;
    return server_connect(address, mode, &from->db, error);
}

void channel_release(channel *from)
{
    if (from->own != NULL)
        from->source->release(from->own);
    from->own = NULL;
    cl_buffer_free(&from->shifted);
}

void channel_free(channel *from)
{
    session_close(&from->db);
    channel_release(from);
}

changelog_status channel_next(channel *from, source_message *message, changelog_error *error)
{
    CL_TRY(from->source->next(from, message, error));
    if (from->db->shift == 0 || message->frame.size == 0 ||
        cl_envelope_kind(message->frame) != CL_FRAME_COMMIT)
        return CHANGELOG_OK;
    return rewrite_commit(&message->frame, from->db->shift, &from->shifted, error);
}

changelog_status channel_await_tables(channel *from, PGresult **tables, changelog_error *error)
{
    CL_TRY(from->source->describe(from, error));
    return server_await(from->db, tables, error);
}

changelog_status channel_await_next(channel *from, source_message *message, changelog_error *error)
{
    changelog_status status;

    while ((status = channel_next(from, message, error)) == CHANGELOG_AGAIN)
        CL_TRY(server_await_input(from->db, error));
    return status;
}

cl_buffer listed_relations(const PGresult *tables)
{
    cl_buffer sql = {0};

    text_add(&sql, "'{");
    for (int row = 0; row < PQntuples(tables); row++)
        text_format(&sql, "%s%s", row > 0 ? "," : "", PQgetvalue(tables, row, LISTED_RELATION));
    text_add(&sql, "}'::oid[]");
    return text_finish(&sql);
}
