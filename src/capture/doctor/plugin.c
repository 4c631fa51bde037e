/* Checks that the plugin is installed and allowed, and that its functions can be called. */
#include "capture/doctor/checks.h"

#define ALLOWED "output_plugin_libraries"

static void report_not_installed(checkup *doctor)
{
    doctor->plugin_missing = true;
    finding(doctor, SEVERITY_ERROR, "pg_changelog is not installed on the server");
    finding_explain(
        doctor,
        "On the server's machine, run \"make install-plugin\" with PG_CONFIG set to "
        "the server's pg_config. No restart is needed. Where you cannot, as on a managed service, "
        "capture with --plugin pgoutput, as below.");
}

static changelog_status report_not_allowed(checkup *doctor, const char *list,
                                           changelog_error *error)
{
    finding(doctor, SEVERITY_ERROR, ALLOWED " does not list %s", doctor->about.source->plugin);
    finding_explain(doctor, "The server refuses other plugins, also to superusers.");
    return finding_fix_setting(doctor, ALLOWED, list, error);
}

/* The cure keeps the present entries, each as a string, since one string would be one name. */
static const char allowed_query[] =
    "SELECT bool_or(entry = plugin), "
    " concat_ws(', ', string_agg(quote_literal(entry), ', '), quote_literal(plugin)) "
    "FROM wanted, pg_settings "
    "LEFT JOIN regexp_matches(setting, '\"((?:[^\"]|\"\")*)\"|([^, ](?:[^,]*[^, ])?)', 'g') AS m "
    " ON true, nullif(coalesce(replace(m[1], '\"\"', '\"'), m[2]), '') AS entry "
    "WHERE name = '" ALLOWED "' GROUP BY plugin";

/* Older servers lack the setting, and some roles cannot see it. */
static changelog_status check_allowed(checkup *doctor, changelog_error *error)
{
    AUTO_RESULT *list = NULL;

    CL_TRY(server_query(doctor->about.from.db, &list, error,
                        "WITH wanted AS (SELECT '%s'::text AS plugin) %s",
                        doctor->about.source->plugin, allowed_query));
    if (PQntuples(list) == 0)
        return CHANGELOG_OK;
    if (!result_flag(list, 0, 0))
        return report_not_allowed(doctor, PQgetvalue(list, 0, 1), error);
    finding(doctor, SEVERITY_OK, ALLOWED " lists %s", doctor->about.source->plugin);
    return CHANGELOG_OK;
}

/*
 * The only proof is a slot, here a temporary one. The plugin is loaded before the server waits for
 * running transactions, so it is enough to get as far as that wait.
 */
static changelog_status try_slot(checkup *doctor, session **db, changelog_error *error)
{
    CL_TRY(server_connect(&doctor->about.address, SERVER_REPLICATION, db, error));
    CL_TRY(server_run(*db, error, "SET statement_timeout = '3s'"));
    return server_run(*db, error,
                      "SELECT pg_drop_replication_slot(slot_name) FROM "
                      "pg_create_logical_replication_slot('changelog_doctor_' || pg_backend_pid(), "
                      "'%s', true)",
                      doctor->about.source->plugin);
}

static changelog_status check_slot_creation(checkup *doctor, changelog_error *error)
{
    AUTO_SESSION *db = NULL;
    changelog_error outcome;

    if (try_slot(doctor, &db, &outcome) == CHANGELOG_OK) {
        finding(doctor, SEVERITY_OK, "the server can create a slot with %s",
                doctor->about.source->plugin);
    } else if (session_failed_with(db, QUERY_CANCELED)) {
        finding(doctor, SEVERITY_NOTE, "creating a slot has to wait");
        finding_explain(doctor,
                        "Capture's first run waits for all running and prepared transactions that "
                        "have written something, and on a standby for activity on the primary.");
    } else if (session_failed_with(db, UNDEFINED_FILE)) {
        report_not_installed(doctor);
    } else if (session_failed_with(db, INSUFFICIENT_PRIVILEGE)) {
        return report_not_allowed(doctor, "'pgoutput', 'test_decoding', 'pg_changelog'", error);
    } else {
        finding(doctor, SEVERITY_ERROR, "could not %s: %s",
                db != NULL ? "create a slot" : "connect for replication", outcome.message);
        finding_explain(doctor, outcome.hint);
    }
    return CHANGELOG_OK;
}

static void prepare_channel(checkup *doctor)
{
    channel *from = &doctor->about.from;
    changelog_error ignored;

    doctor->can_snapshot = from->source->prepare(from, &ignored) == CHANGELOG_OK;
    if (!doctor->can_snapshot)
        server_run(from->db, &ignored, "ROLLBACK");
}

static void report_no_extension(checkup *doctor)
{
    /* For a superuser on a primary, the functions are made for the session. */
    bool needless = doctor->superuser && !doctor->standby;

    finding(doctor, needless ? SEVERITY_NOTE : SEVERITY_ERROR,
            "the extension pg_changelog is not created in this database");
    finding_explain(
        doctor, needless ? "A superuser can capture without it. Other roles need it for "
                           "snapshots, and it also adds DDL and context to the stream."
                         : "Snapshots and verify need it. Capture with --no-snapshot does not.");
    finding_fix(doctor, "CREATE EXTENSION pg_changelog");
    if (needless)
        prepare_channel(doctor);
}

enum { AVAILABLE, SCHEMA, MAY_ENTER, MAY_EXECUTE };

static const char extension_query[] =
    "SELECT EXISTS (SELECT FROM pg_available_extensions WHERE name = 'pg_changelog'), "
    " nspname, has_schema_privilege(n.oid, 'USAGE'), "
    " (SELECT bool_and(has_function_privilege(objid, 'EXECUTE')) FROM pg_proc "
    "  JOIN pg_depend ON classid = 'pg_proc'::regclass AND objid = pg_proc.oid AND deptype = 'e' "
    "  WHERE refobjid = pg_extension.oid AND starts_with(proname, 'pg_changelog_snapshot')) "
    "FROM (SELECT) AS one LEFT JOIN pg_extension ON extname = 'pg_changelog' "
    "LEFT JOIN pg_namespace AS n ON n.oid = extnamespace";

static void check_extension(checkup *doctor, const PGresult *found)
{
    const char *schema = PQgetvalue(found, 0, SCHEMA);

    if (!result_flag(found, 0, AVAILABLE)) {
        report_not_installed(doctor);
    } else if (PQgetisnull(found, 0, SCHEMA)) {
        report_no_extension(doctor);
    } else if (result_flag(found, 0, MAY_ENTER) && result_flag(found, 0, MAY_EXECUTE)) {
        finding(doctor, SEVERITY_OK, "the extension pg_changelog is created");
        prepare_channel(doctor);
    } else {
        finding(doctor, SEVERITY_ERROR, "role \"%s\" may not call the extension's functions",
                doctor->role);
        finding_fix(doctor, "GRANT USAGE ON SCHEMA %I TO %I", schema, doctor->role);
        finding_fix(doctor,
                    "GRANT EXECUTE ON FUNCTION "
                    "%I.pg_changelog_snapshot(regclass, boolean, bigint, bigint, text[]), "
                    "%I.pg_changelog_snapshot_tables(text[]) TO %I",
                    schema, schema, doctor->role);
    }
}

changelog_status check_plugin(checkup *doctor, changelog_error *error)
{
    AUTO_RESULT *found = NULL;

    CL_TRY(check_allowed(doctor, error));
    if (doctor->findings[SEVERITY_ERROR] == 0)
        CL_TRY(check_slot_creation(doctor, error));
    if (!doctor->plugin_missing && !doctor->about.source->is_stock) {
        CL_TRY(server_query(doctor->about.from.db, &found, error, "%s", extension_query));
        check_extension(doctor, found);
    }
    if (doctor->plugin_missing || doctor->about.source->is_stock)
        return check_publications(doctor, error);
    return CHANGELOG_OK;
}
