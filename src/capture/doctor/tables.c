/* Doctor's checks of the tables. Each partition is judged alone, since its own identity counts. */
#include "capture/doctor/checks.h"
#include "common/program/escape.h"
#include "common/program/units.h"
#include "server/unmatched.h"

enum { SCHEMA, TABLE, FAULT, ROOT_SCHEMA, ROOT, ROOT_ID, MAY_ENTER_ROOT, ACCESS, CAN_BE_FULL };

/* It ends in a condition on `c`. A partition can be read through any table above it. */
static const char tables_query[] =
    "SELECT n.nspname, c.relname, "
    " CASE WHEN c.relpersistence = 'u' THEN 'unlogged' WHEN c.relreplident = 'f' THEN 'none' "
    "  WHEN " HAS_IDENTITY_INDEX_SQL "  THEN 'inexact' ELSE 'keyless' END, "
    " rn.nspname, r.relname, r.oid, has_schema_privilege(rn.oid, 'USAGE'), "
    " (SELECT CASE WHEN c.relpersistence = 'u' OR bool_or(NOT row_security_active(a.oid)) "
    "   THEN 'granted' WHEN count(*) > 0 THEN 'secured' ELSE 'denied' END "
    "  FROM pg_class AS a "
    "  WHERE a.oid = ANY (c.oid || ARRAY(SELECT relid::oid FROM pg_partition_ancestors(c.oid))) "
    "   AND has_schema_privilege(a.relnamespace, 'USAGE') AND has_any_column_privilege(a.oid, "
    "'SELECT')), " CAN_BE_FULL_SQL " "
    "FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace "
    "JOIN pg_class AS r ON r.oid = coalesce(pg_partition_root(c.oid), c.oid) "
    "JOIN pg_namespace AS rn ON rn.oid = r.relnamespace "
    "WHERE c.relkind = 'r' AND c.relpersistence <> 't' AND c.oid >= 16384 AND ";

static bool has(const PGresult *tables, int row, int column, const char *word)
{
    return strcmp(PQgetvalue(tables, row, column), word) == 0;
}

static uint64_t count_rows(const PGresult *tables, int column, const char *word)
{
    uint64_t count = 0;

    for (int row = 0; row < PQntuples(tables); row++)
        count += has(tables, row, column, word);
    return count;
}

static void explain_tables(const checkup *doctor, const PGresult *tables, int column,
                           const char *word)
{
    CL_AUTO(cl_buffer) name = {0};

    for (int row = 0; row < PQntuples(tables); row++) {
        if (!has(tables, row, column, word))
            continue;
        text_add(&name, name.size > 0 ? ", " : "Tables: ");
        escape_qualified(&name, PQgetvalue(tables, row, SCHEMA), PQgetvalue(tables, row, TABLE));
    }
    finding_explain(doctor, text_string(&name));
}

/* A grant on the root also covers the partitions that are yet to be created. */
static void print_grants(const checkup *doctor, const PGresult *tables)
{
    const char *schema = "";
    int64_t root = 0;

    for (int row = 0; row < PQntuples(tables); row++) {
        if (!has(tables, row, ACCESS, "denied") || result_number(tables, row, ROOT_ID) == root)
            continue;
        if (!result_flag(tables, row, MAY_ENTER_ROOT) && !has(tables, row, ROOT_SCHEMA, schema))
            finding_fix(doctor, "GRANT USAGE ON SCHEMA %I TO %I",
                        PQgetvalue(tables, row, ROOT_SCHEMA), doctor->role);
        schema = PQgetvalue(tables, row, ROOT_SCHEMA);
        root = result_number(tables, row, ROOT_ID);
        finding_fix(doctor, "GRANT SELECT ON %I.%I TO %I", schema, PQgetvalue(tables, row, ROOT),
                    doctor->role);
    }
}

static void check_access(checkup *doctor, const PGresult *tables)
{
    uint64_t denied = count_rows(tables, ACCESS, "denied");
    uint64_t secured = count_rows(tables, ACCESS, "secured");
    channel *from = &doctor->about.from;
    changelog_error failure;

    if (denied > 0) {
        finding(doctor, SEVERITY_ERROR, "role \"%s\" may not read %s", doctor->role,
                count_text(denied, "table").text);
        finding_explain(doctor, "Snapshots and verify read the tables.");
        print_grants(doctor, tables);
    }
    if (secured > 0) {
        finding(doctor, SEVERITY_ERROR, "row security may hide rows of %s from role \"%s\"",
                count_text(secured, "table").text, doctor->role);
        explain_tables(doctor, tables, ACCESS, "secured");
        finding_explain(doctor,
                        "The stream knows no policies, so a snapshot must see every row. Leave "
                        "these out with -o exclude-tables=..., or run:");
        finding_fix(doctor, "ALTER ROLE %I BYPASSRLS", doctor->role);
    }
    if (denied + secured > 0)
        return;
    /* Whether grants on columns suffice depends on the options, so only the server can say. */
    if (!doctor->can_snapshot || from->source->rehearse(from, &failure) == CHANGELOG_OK) {
        finding(doctor, SEVERITY_OK, "role \"%s\" may read the tables", doctor->role);
    } else {
        finding(doctor, SEVERITY_ERROR, "a snapshot would fail: %s", failure.message);
        finding_explain(doctor, failure.hint);
    }
}

static const struct table_check {
    const char *fault;
    finding_part level;
    const char *summary;
    const char *explanation;
    const char *fix; /* or NULL */
} table_checks[] = {
    {"keyless", SEVERITY_WARNING, "without a key or other replica identity",
     "Their updates and deletes will not say which row they changed. A primary key under REPLICA "
     "IDENTITY DEFAULT costs least; the statements here log whole old rows instead.",
     "ALTER TABLE ONLY %I.%I REPLICA IDENTITY FULL"},
    {"inexact", SEVERITY_NOTE, "whose changed-column bitmaps will not be exact",
     "Their updates will have no old row, and most columns will count as changed, unless capture's "
     "--whole-rows names them. The statements log whole old rows instead, which costs WAL; each "
     "locks its table for a moment.",
     "ALTER TABLE ONLY %I.%I REPLICA IDENTITY FULL"},
    /* No statement: foreign keys dictate the order, and each one rewrites its table. */
    {"unlogged", SEVERITY_NOTE, "unlogged, and so never captured",
     "To capture one, rewrite it with ALTER TABLE ... SET LOGGED.", NULL},
};

static bool report_fault(checkup *doctor, const PGresult *tables, const struct table_check *check)
{
    uint64_t count = count_rows(tables, FAULT, check->fault);
    bool has_all_fixes = check->fix != NULL;

    if (count == 0)
        return false;
    finding(doctor, check->level, "%s %s", count_text(count, "table").text, check->summary);
    for (int row = 0; row < PQntuples(tables); row++)
        has_all_fixes &=
            !has(tables, row, FAULT, check->fault) || result_flag(tables, row, CAN_BE_FULL);
    if (!has_all_fixes)
        explain_tables(doctor, tables, FAULT, check->fault);
    if (doctor->about.source->is_stock && check->level == SEVERITY_WARNING)
        finding_explain(doctor,
                        "The server refuses their updates and deletes if a publication has those.");
    finding_explain(doctor, check->explanation);
    for (int row = 0; check->fix != NULL && row < PQntuples(tables); row++)
        if (has(tables, row, FAULT, check->fault) && result_flag(tables, row, CAN_BE_FULL))
            finding_fix(doctor, check->fix, PQgetvalue(tables, row, SCHEMA),
                        PQgetvalue(tables, row, TABLE));
    return true;
}

static changelog_status list_tables(subject *about, PGresult **tables, changelog_error *error)
{
    CL_AUTO(cl_buffer) selected = {0};

    if (about->options.count == 0) {
        text_add(&selected, "true");
    } else {
        CL_TRY(channel_await_tables(&about->from, tables, error));

        CL_AUTO(cl_buffer) relations = listed_relations(*tables);
        text_format(&selected, "c.oid = ANY (%s)", relations.text);
        if (about->source->is_stock)
            text_format(
                &selected,
                " OR EXISTS (SELECT FROM pg_partition_ancestors(c.oid) WHERE relid = ANY (%s))",
                relations.text);
        else if (plugin_options_get(&about->options, "tables") == NULL)
            text_add(&selected, " OR c.relpersistence = 'u'");
    }
    return server_query(about->from.db, tables, error, "%s(%s) ORDER BY 4, 5, 1, 2", tables_query,
                        text_string(&selected));
}

static void report_unmatched(void *doctor, const char *sentence)
{
    finding(doctor, SEVERITY_WARNING, "%s", sentence);
}

void check_tables(checkup *doctor)
{
    AUTO_RESULT *tables = NULL;
    changelog_error failure;
    bool faulty = false;

    unmatched_report(doctor->about.from.db, &doctor->about.options, NULL, report_unmatched, doctor);
    /* Statements about tables that the options leave out would grant what is not wanted. */
    if (doctor->about.options.count > 0 && !doctor->can_snapshot) {
        finding(doctor, SEVERITY_NOTE, "the tables were not checked");
        finding_explain(doctor,
                        doctor->about.source->is_stock
                            ? "It takes the publications to tell which of them are selected."
                            : "It takes the extension to tell which of them the options select.");
    } else if (list_tables(&doctor->about, &tables, &failure) != CHANGELOG_OK) {
        finding(doctor, SEVERITY_ERROR, "could not list the tables: %s", failure.message);
        finding_explain(doctor, failure.hint);
    } else if (PQntuples(tables) == 0) {
        finding(doctor, SEVERITY_WARNING, "there is no table to capture in database \"%s\"",
                PQdb(doctor->about.from.db->connection));
    } else {
        check_access(doctor, tables);
        for (size_t i = 0; i < CL_LENGTH(table_checks); i++)
            faulty |= report_fault(doctor, tables, &table_checks[i]);
        if (!faulty)
            finding(doctor, SEVERITY_OK, "every table logs its whole old rows");
    }
}
