#include "capture/admin/subject.h"

#include <stdlib.h>

changelog_status subject_read_log(subject *about, changelog_error *error)
{
    const char *own_slot = about->state.slot;
    changelog_log *log;

    if (about->path == NULL)
        return CHANGELOG_OK;
    CL_TRY(changelog_log_open(about->path, &log, error));
    changelog_log_close(about->log);
    about->log = log;
    capture_state_of_log(&about->state, log);
    about->address.shift = about->state.shift;
    plugin_options_free(&about->options);
    about->options = capture_state_options(&about->state);
    if (*own_slot == '\0')
        return CHANGELOG_OK;
    if (about->slot == NULL)
        about->slot = own_slot;
    if (strcmp(own_slot, about->slot) != 0)
        return cl_fail(error, CL_ERROR_REFUSED, "Leave out --slot, or --log.",
                       "the log \"%s\" is fed by slot \"%s\", not \"%s\"", about->path, own_slot,
                       about->slot);
    return CHANGELOG_OK;
}

static changelog_status check_database(const subject *about, changelog_error *error)
{
    const capture_state *state = &about->state;
    AUTO_RESULT *found = NULL;

    CL_TRY(server_query(about->from.db, &found, error,
                        "SELECT system_identifier, current_database() FROM pg_control_system()"));
    /* The log has the identifier unsigned, and SQL has it signed. */
    if (strtoull(state->system, NULL, 10) == (uint64_t)result_number(found, 0, 0) &&
        strcmp(state->database, PQgetvalue(found, 0, 1)) == 0)
        return CHANGELOG_OK;
    return cl_fail(error, CL_ERROR_REFUSED, "Give the connection options that capture uses.",
                   "the log \"%s\" is from database \"%s\" of system %s, but this is database "
                   "\"%s\" of system %s",
                   about->path, state->database, state->system, PQgetvalue(found, 0, 1),
                   PQgetvalue(found, 0, 0));
}

/* As a connection string, so that a name with = in it cannot choose a server. */
static char *naming_database(const char *database)
{
    cl_buffer text = {0};

    text_add(&text, "dbname='");
    for (; *database != '\0'; database++)
        text_format(&text, "%s%c", strchr("'\\", *database) ? "\\" : "", *database);
    text_add_char(&text, '\'');
    return text_finish(&text).text;
}

changelog_status subject_open(subject *about, changelog_error *error)
{
    CL_TRY(subject_read_log(about, error));

    bool knows_source = about->state.system[0] != '\0' && about->state.database[0] != '\0';
    if (knows_source && !about->address.dbname && !getenv("PGDATABASE") && !getenv("PGSERVICE"))
        about->address.dbname = naming_database(about->state.database);
    CL_TRY(source_of_log(&about->state, &about->source, error));
    if (about->state.slot[0] != '\0' && about->source != source_named(about->state.plugin))
        return cl_fail(error, CL_ERROR_REFUSED, "Leave out --plugin, or --log.",
                       "the log \"%s\" is not fed by %s", about->path, about->source->plugin);
    about->from = (channel){about->source, .options = &about->options};
    CL_TRY(channel_open(&about->from, &about->address, SERVER_SQL, error));
    return knows_source ? check_database(about, error) : CHANGELOG_OK;
}

changelog_status subject_read_slot(subject *about, slot_state *slot, changelog_error *error)
{
    if (about->slot == NULL)
        return cl_fail(error, CL_ERROR_REFUSED,
                       "Run changelog capture on it first, or give --slot.",
                       "the log \"%s\" does not name its slot", about->path);
    CL_TRY(slot_read(about->from.db, about->slot, about->from.source->plugin, slot, error));
    return subject_read_log(about, error);
}

uint64_t subject_log_end(const subject *about)
{
    if (about->log == NULL)
        return 0;
    return CL_MAX((uint64_t)changelog_log_get(about->log, CHANGELOG_LOG_COMPLETE),
                  about->state.slot_start);
}

const changelog_subscriber_state *subject_subscriber(const subject *about, size_t index)
{
    return about->log ? changelog_log_subscriber(about->log, index) : NULL;
}

void subject_free(subject *about)
{
    channel_free(&about->from);
    capture_state_free(&about->state);
    changelog_log_close(about->log);
    plugin_options_free(&about->options);
    server_address_free(&about->address);
}
