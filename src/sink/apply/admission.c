#include "sink/apply/admission.h"

#include "common/program/escape.h"
#include "common/program/wait.h"

/* The two numbers of the advisory lock spell "chng" and "aply". */
#define LOCK "1667788391, 1634757753"

enum { LOCK_PATIENCE_MS = 3000, LOCK_POLL_MS = 50 };

static void log_close(changelog_log **log)
{
    changelog_log_close(*log);
}

#define AUTO_LOG __attribute__((cleanup(log_close))) changelog_log

changelog_status admission_read_log(const char *path, followed_log *followed,
                                    changelog_error *error)
{
    AUTO_LOG *log = NULL;

    CL_TRY(changelog_log_open(path, &log, error));

    const char *id = changelog_log_note(log, "id");
    const char *system = changelog_log_source(log, "system");
    const char *database = changelog_log_source(log, "database");
    followed->options = plugin_options_load(changelog_log_note(log, "options"));
    if (system == NULL) {
        system = changelog_log_note(log, "system");
        database = changelog_log_note(log, "database");
    }
    if (system == NULL || database == NULL)
        return cl_fail_transient(error, "capture has not yet begun the log \"%s\"", path);
    text_add(&followed->source, "database ");
    escape_name(&followed->source, database);
    text_format(&followed->source, " of system %s", system);
    text_add(&followed->id, id ? id : "");
    text_string(&followed->source);
    text_string(&followed->id);
    followed->start = (uint64_t)changelog_log_get(log, CHANGELOG_LOG_START);
    return CHANGELOG_OK;
}

/* After --new-source, the notes name the present source, and the former may become a copy. */
static changelog_status check_not_source(session *db, const char *path, changelog_error *error)
{
    AUTO_LOG *log = NULL;
    AUTO_RESULT *own = NULL;

    CL_TRY(changelog_log_open(path, &log, error));
    CL_TRY(server_query(db, &own, error,
                        "SELECT system_identifier, current_database() FROM pg_control_system()"));

    bool has_notes = changelog_log_note(log, "system") != NULL;
    const char *(*read)(const changelog_log *, const char *) =
        has_notes ? changelog_log_note : changelog_log_source;
    if (strcmp(read(log, "system"), PQgetvalue(own, 0, 0)) != 0 ||
        strcmp(read(log, "database"), PQgetvalue(own, 0, 1)) != 0)
        return CHANGELOG_OK;
    return cl_fail(error, CL_ERROR_REFUSED,
                   "Name the target with -d. If it is a clone of the source's server, rename its "
                   "database first.",
                   "database \"%s\" is the source of this log, and cannot be its target",
                   PQgetvalue(own, 0, 1));
}

/* A target that apply has written to before may be in the middle of a failover. */
static changelog_status check_writable(session *db, bool has_run, changelog_error *error)
{
    AUTO_RESULT *state = NULL;

    CL_TRY(server_query(db, &state, error,
                        "SELECT current_setting('transaction_read_only')::bool, "
                        "pg_is_in_recovery(), quote_ident(session_user)"));
    if (!result_flag(state, 0, 0))
        return CHANGELOG_OK;

    changelog_status code = has_run ? CL_ERROR_TRANSIENT : CL_ERROR_REFUSED;
    if (result_flag(state, 0, 1))
        return cl_fail(error, code, "Name its primary with -d.", "the target is a standby");
    return cl_fail(error, code, NULL,
                   "the target is read-only; to let apply alone write, run this there: "
                   "ALTER ROLE %s SET default_transaction_read_only = off",
                   PQgetvalue(state, 0, 2));
}

/*
 * The process of an apply that was killed holds the lock until it notices. Behind a pooler no lock
 * can be kept, and there the later apply fences the earlier off.
 */
static changelog_status lock(session *db, bool has_run, changelog_error *error)
{
    int64_t deadline = clock_ms() + LOCK_PATIENCE_MS;
    AUTO_RESULT *taken = NULL;

    for (;;) {
        CL_TRY(server_query(db, &taken, error, "SELECT pg_try_advisory%s_lock(" LOCK ")",
                            db->pid != 0 ? "" : "_xact"));
        if (result_flag(taken, 0, 0))
            return CHANGELOG_OK;
        if (clock_ms() >= deadline)
            return cl_fail(error, has_run ? CL_ERROR_TRANSIENT : CL_ERROR_REFUSED,
                           "Stop that one first. A database is the target of one log.",
                           "another apply is writing to the target");
        wait_for(NULL, 0, LOCK_POLL_MS);
    }
}

/* Only the server's refusal of these is no failure. */
static changelog_status try_setting(session *db, const char *statement, bool *is_set,
                                    changelog_error *error)
{
    changelog_status status = server_run(db, error, "%s", statement);

    *is_set = status == CHANGELOG_OK;
    return status == CL_ERROR_REFUSED ? CHANGELOG_OK : status;
}

static void add_filters(followed_log *followed, const subscription *own)
{
    filter_list names = filters_list(&(filters){0});

    for (const char *const *pair = names.words; pair[0] != NULL; pair += 2) {
        const char *value = changelog_subscriber_filter(own->held, pair[0]);

        if (value == NULL || strcmp(pair[0], "messages") == 0)
            continue;
        text_format(&followed->filters, "%s--%s '", followed->filters.size ? " " : "", pair[0]);
        if (strcmp(pair[0], "exclude-columns") == 0) {
            followed->exclusion_at = followed->filters.size;
            followed->exclusion_size = strlen(value);
        }
        text_format(&followed->filters, "%s'", value);
    }
    text_string(&followed->filters);
}

changelog_status admission_connect(target *copy, server_address *address, const subscription *own,
                                   uint64_t holder, bool has_run, changelog_error *error)
{
    CL_AUTO(followed_log) followed = {0};
    bool ignored;

    if (own->held == NULL)
        return cl_fail(error, CL_ERROR_REFUSED,
                       "For a second target, name another with --subscriber.",
                       "another apply, or another program, is using subscriber \"%s\"", own->name);
    CL_TRY(admission_read_log(own->log, &followed, error));
    add_filters(&followed, own);
    /* If apply has used the subscriber before, its position is that of a target that is gone. */
    if (!counts_read(own->log, own->name, &(sink_counts){0}))
        followed.start = CL_MAX(followed.start, subscription_position(own));

    changelog_status status = server_connect(address, SERVER_SQL, &copy->db, error);
    if (cl_is_transient(status) && !has_run && server_answers(address))
        return cl_recode(error, CL_ERROR_REFUSED);
    CL_TRY(status);
    CL_TRY(check_not_source(copy->db, own->log, error));
    CL_TRY(check_writable(copy->db, has_run, error));
    CL_TRY(lock(copy->db, has_run, error));
    if (copy->db->pid != 0)
        CL_TRY(
            try_setting(copy->db, "SET client_connection_check_interval = 500", &ignored, error));
    CL_TRY(try_setting(copy->db, "SET LOCAL session_replication_role = replica", &copy->is_replica,
                       error));
    return store_open(copy, &followed, own->name, holder, error);
}

changelog_status admission_begin(target *copy, const char *modes, changelog_error *error)
{
    return server_run(copy->db, error,
                      "BEGIN %s; " TEXT_SETTINGS("SET LOCAL") //
                      "SET LOCAL xmloption = content; SET LOCAL array_nulls = on; "
                      "SET LOCAL standard_conforming_strings = on; SET LOCAL row_security = off; "
                      "SET LOCAL jit = off; SET LOCAL max_parallel_workers_per_gather = 0; "
                      "SET LOCAL work_mem = '64MB'; SET CONSTRAINTS ALL DEFERRED; %s",
                      modes,
                      copy->is_replica ? "SET LOCAL session_replication_role = replica" : "");
}
