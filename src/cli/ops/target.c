#include "ops/target.h"

#include <stdlib.h>

#include "server/query.h"

bool target_option(target *subject, int option, char *value)
{
    if (option == 'l') {
        subject->path = value;
    } else if (option == 'S') {
        free(subject->slot);
        subject->slot = allocated(strdup(value));
    } else {
        return server_address_option(&subject->address, option, value);
    }
    return true;
}

bool target_read_log(target *subject, problem *failure)
{
    changelog_log *log;

    if (subject->path == NULL)
        return true;
    if (!problem_check(failure, changelog_log_open(subject->path, &log, &failure->error)))
        return false;
    changelog_log_close(subject->log);
    subject->log = log;
    plugin_options_free(&subject->options);
    subject->options = plugin_options_of_log(log);

    const char *slot = changelog_log_note(log, NOTE_SLOT);
    if (slot != NULL && subject->slot == NULL)
        subject->slot = allocated(strdup(slot));
    if (slot == NULL || strcmp(slot, subject->slot) == 0)
        return true;
    problem_set(failure, "the log \"%s\" is fed by slot \"%s\", not \"%s\"", subject->path, slot,
                subject->slot);
    return problem_hint(failure, "Leave out --slot, or --log.");
}

static bool check_source(const target *subject, const char *system, const char *database,
                         problem *failure)
{
    PGresult *source = server_query(subject->connection, failure,
                                    "SELECT system_identifier, current_database() "
                                    "FROM pg_control_system()");
    if (source == NULL)
        return false;

    /* The log has the identifier unsigned, and SQL has it signed. */
    bool same = strtoull(system, NULL, 10) == (uint64_t)result_number(source, 0, 0) &&
                strcmp(database, PQgetvalue(source, 0, 1)) == 0;
    if (!same) {
        problem_set(failure,
                    "the log \"%s\" is from database \"%s\" of system %s, but this is database "
                    "\"%s\" of system %s",
                    subject->path, database, system, PQgetvalue(source, 0, 1),
                    PQgetvalue(source, 0, 0));
        problem_hint(failure, "Give the connection options that capture uses.");
    }
    PQclear(source);
    return same;
}

/* As a connection string, so that a name with = in it cannot choose a server. */
static char *naming_database(const char *database)
{
    cl_buffer text = {0};

    text_add(&text, "dbname='");
    for (; *database != '\0'; database++)
        text_format(&text, "%s%c", strchr("'\\", *database) ? "\\" : "", *database);
    text_format(&text, "'");
    return text.text;
}

bool target_connect(target *subject, problem *failure)
{
    const char *system = subject->log ? changelog_log_note(subject->log, NOTE_SYSTEM) : NULL;
    const char *database = subject->log ? changelog_log_note(subject->log, NOTE_DATABASE) : NULL;

    if (database && !subject->address.dbname && !getenv("PGDATABASE") && !getenv("PGSERVICE"))
        subject->address.dbname = naming_database(database);
    subject->connection = server_connect(&subject->address, SERVER_SQL, failure);
    if (subject->connection == NULL)
        return false;
    return system == NULL || database == NULL || check_source(subject, system, database, failure);
}

uint64_t target_log_end(const target *subject)
{
    uint64_t complete = (uint64_t)changelog_log_get(subject->log, CHANGELOG_LOG_COMPLETE);
    uint64_t start = lsn_from_text(changelog_log_note(subject->log, NOTE_SLOT_START));

    return complete > start ? complete : start;
}

bool target_awaits_snapshot(const target *subject)
{
    return changelog_log_note(subject->log, NOTE_SNAPSHOT) != NULL;
}

void target_free(target *subject)
{
    PQfinish(subject->connection);
    plugin_options_free(&subject->options);
    changelog_log_close(subject->log);
    free(subject->slot);
    server_address_free(&subject->address);
}

/* Through JSON, a column that only some versions have reads as NULL in the others. */
static const char slot_query[] =
    "SELECT slot_name IS NOT NULL, plugin = 'pg_changelog' AND database = current_database(), "
    " wal_status = 'lost' OR to_jsonb(s) ->> 'conflicting' = 'true' "
    "  OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL, "
    " wal_status = 'unreserved', active_pid, confirmed_flush_lsn, wal_end, "
    " wal_end - confirmed_flush_lsn, wal_end - restart_lsn, safe_wal_size, "
    " ((extract(epoch FROM clock_timestamp()) - 946684800) * 1000000)::bigint "
    "FROM (SELECT " WAL_END_SQL " AS wal_end) AS w "
    "LEFT JOIN pg_replication_slots AS s ON slot_name = ";

static int64_t amount_at(const PGresult *result, int column)
{
    int64_t amount = result_number(result, 0, column);

    return PQgetisnull(result, 0, column) ? UNKNOWN_AMOUNT : amount < 0 ? 0 : amount;
}

bool target_read_slot(const target *subject, slot_state *slot, problem *failure)
{
    cl_buffer name = {0};

    if (subject->slot == NULL) {
        problem_set(failure, "the log \"%s\" does not name its slot", subject->path);
        return problem_hint(failure, "Run changelog capture on it first, or give --slot.");
    }
    sql_add_literal(&name, subject->slot);
    PGresult *found =
        server_query(subject->connection, failure, "%s%s", slot_query, text_string(&name));
    cl_buffer_free(&name);
    if (found == NULL)
        return false;
    *slot = (slot_state){.exists = result_flag(found, 0, 0),
                         .ours = result_flag(found, 0, 1),
                         .lost = result_flag(found, 0, 2),
                         .unreserved = result_flag(found, 0, 3),
                         .pid = (int)result_number(found, 0, 4),
                         .confirmed = result_lsn(found, 0, 5),
                         .wal_end = result_lsn(found, 0, 6),
                         .lag_bytes = amount_at(found, 7),
                         .retained_bytes = amount_at(found, 8),
                         .room_bytes = amount_at(found, 9),
                         .now = result_number(found, 0, 10)};
    PQclear(found);
    return true;
}
