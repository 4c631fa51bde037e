/* Doctor's checks that the plugin is installed and allowed, and that its functions can be called.
 */
#include "ops/doctor.h"
#include "server/query.h"
#include "server/snapshot.h"

#define ALLOWED "output_plugin_libraries"

static void report_not_installed(checkup *doctor)
{
    doctor->plugin_missing = true;
    finding(doctor, SEVERITY_ERROR, "pg_changelog is not installed on the server");
    finding_explain("On the server's machine, run \"make install-plugin\" with PG_CONFIG set to "
                    "the server's pg_config. No restart is needed.");
}

static bool report_not_allowed(checkup *doctor, const char *list)
{
    finding(doctor, SEVERITY_ERROR, ALLOWED " does not list pg_changelog");
    finding_explain("The server refuses other plugins, also to superusers.");
    return finding_fix_setting(doctor, ALLOWED, list);
}

/* The cure keeps the present entries, each as a string, since one string would be one name. */
static const char allowed_query[] =
    "SELECT bool_or(entry = 'pg_changelog'), "
    " concat_ws(', ', string_agg(quote_literal(entry), ', '), '''pg_changelog''') "
    "FROM pg_settings "
    "LEFT JOIN regexp_matches(setting, '\"((?:[^\"]|\"\")*)\"|([^, ](?:[^,]*[^, ])?)', 'g') AS m "
    " ON true, nullif(coalesce(replace(m[1], '\"\"', '\"'), m[2]), '') AS entry "
    "WHERE name = '" ALLOWED "' GROUP BY name";

/* Older servers lack the setting, and some roles cannot see it. */
static bool check_allowed(checkup *doctor)
{
    PGresult *list = server_query(doctor->subject.connection, &doctor->failure, allowed_query);
    bool checked = list != NULL;

    if (PQntuples(list) > 0 && result_flag(list, 0, 0))
        finding(doctor, SEVERITY_OK, ALLOWED " lists pg_changelog");
    else if (PQntuples(list) > 0)
        checked = report_not_allowed(doctor, PQgetvalue(list, 0, 1));
    PQclear(list);
    return checked;
}

/*
 * The only proof is a slot, here a temporary one. The plugin is loaded before the server waits for
 * running transactions, so it is enough to get as far as that wait.
 */
static bool try_slot(checkup *doctor)
{
    problem outcome = {0};
    PGconn *connection = server_connect(&doctor->subject.address, SERVER_REPLICATION, &outcome);
    bool connected = connection != NULL;
    bool created =
        connected && server_run(connection, &outcome, "SET statement_timeout = '3s'") &&
        server_run(connection, &outcome,
                   "SELECT pg_drop_replication_slot(slot_name) FROM "
                   "pg_create_logical_replication_slot('changelog_doctor_' || pg_backend_pid(), "
                   "'pg_changelog', true)");

    PQfinish(connection);
    if (created) {
        finding(doctor, SEVERITY_OK, "the server can create a slot with pg_changelog");
    } else if (problem_is(&outcome, "57014")) {
        finding(doctor, SEVERITY_NOTE, "creating a slot has to wait");
        finding_explain("Capture's first run waits for all running and prepared transactions that "
                        "have written something, and on a standby for activity on the primary.");
    } else if (problem_is(&outcome, "58P01")) {
        report_not_installed(doctor);
    } else if (connected && problem_is(&outcome, "42501")) {
        return report_not_allowed(doctor, "'pgoutput', 'test_decoding', 'pg_changelog'");
    } else {
        finding(doctor, SEVERITY_ERROR, "could not %s: %s",
                connected ? "create a slot" : "connect for replication", outcome.error.message);
        finding_explain(outcome.error.hint);
    }
    return true;
}

static void report_no_extension(checkup *doctor)
{
    problem ignored;
    /* For a superuser on a primary, the functions are made for the session. */
    bool needless = doctor->superuser && !doctor->standby;

    finding(doctor, needless ? SEVERITY_NOTE : SEVERITY_ERROR,
            "the extension pg_changelog is not created in this database");
    finding_explain(needless
                        ? "A superuser can capture without it. Other roles need it for "
                          "snapshots, and it also adds DDL and context to the stream."
                        : "Snapshots and verify need it. Capture with --no-snapshot does not.");
    finding_fix("CREATE EXTENSION pg_changelog");
    if (needless &&
        !snapshot_find_functions(doctor->subject.connection, &doctor->schema, &ignored)) {
        doctor->schema.size = 0;
        server_run(doctor->subject.connection, &ignored, "ROLLBACK");
    }
}

enum { AVAILABLE, SCHEMA, QUOTED_SCHEMA, MAY_ENTER, MAY_EXECUTE };

static const char extension_query[] =
    "SELECT EXISTS (SELECT FROM pg_available_extensions WHERE name = 'pg_changelog'), "
    " nspname, quote_ident(nspname), has_schema_privilege(n.oid, 'USAGE'), "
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
        text_add(&doctor->schema, PQgetvalue(found, 0, QUOTED_SCHEMA));
    } else {
        finding(doctor, SEVERITY_ERROR, "role \"%s\" may not call the extension's functions",
                doctor->role);
        finding_fix("GRANT USAGE ON SCHEMA %I TO %I", schema, doctor->role);
        finding_fix("GRANT EXECUTE ON FUNCTION "
                    "%I.pg_changelog_snapshot(regclass, boolean, bigint, bigint, text[]), "
                    "%I.pg_changelog_snapshot_tables(text[]) TO %I",
                    schema, schema, doctor->role);
    }
}

bool check_plugin(checkup *doctor)
{
    if (!check_allowed(doctor) || (doctor->findings[SEVERITY_ERROR] == 0 && !try_slot(doctor)))
        return false;
    if (doctor->plugin_missing)
        return true;

    PGresult *found = server_query(doctor->subject.connection, &doctor->failure, extension_query);
    if (found == NULL)
        return false;
    check_extension(doctor, found);
    PQclear(found);
    return true;
}
