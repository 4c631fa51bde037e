/*
 * Doctor's checks for pgoutput. A publication makes the server refuse updates and deletes on its
 * tables that lack a replica identity, so no statement here publishes such a table.
 */
#include "capture/catalog/catalog.h"
#include "capture/doctor/checks.h"
#include "common/program/escape.h"
#include "common/program/units.h"
#include "common/selection.h"

#define SUGGESTED_NAME "changelog"

enum { SCHEMA, TABLE, IS_SAFE, CAN_BE_FULL };

/* From 18 on, a virtual column under FULL counts as a part of the identity that is not published.
 */
#define IS_SAFE_SQL                                                                                \
    "CASE c.relreplident WHEN 'f' THEN NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = "     \
    "c.oid AND attgenerated = 'v') "                                                               \
    "ELSE " HAS_IDENTITY_INDEX_SQL " END"

/* A root with a primary key passes that on, so it stands for its present and later partitions. */
static const char candidates[] =
    "SELECT DISTINCT nspname, u.relname, " IS_SAFE_SQL ", " CAN_BE_FULL_SQL " FROM pg_class AS c "
    "JOIN pg_class AS u ON u.oid = coalesce((SELECT indrelid FROM pg_index WHERE indrelid = "
    "pg_partition_root(c.oid) "
    " AND indisprimary AND indisvalid AND indimmediate AND (SELECT bool_and(" IS_SAFE_SQL ") "
    "  FROM pg_partition_tree(indrelid) JOIN pg_class AS c ON c.oid = relid WHERE isleaf)), c.oid) "
    "JOIN pg_namespace AS n ON n.oid = u.relnamespace WHERE c.relkind = 'r' AND c.oid = ANY ";

static changelog_status find_candidates(subject *about, PGresult **tables, changelog_error *error)
{
    CL_AUTO(plugin_options) options = {0};
    CL_AUTO(catalog_rows) rows = {0};
    CL_AUTO(id_list) ids = {0};
    server_catalog found = {0};

    for (size_t i = 0; i < about->options.count; i++)
        if (strstr(about->options.items[i].name, "tables") != NULL)
            plugin_options_set(&options, about->options.items[i].name,
                               about->options.items[i].value);
    CL_TRY(catalog_read(about->from.db, &rows, error));

    changelog_status status = catalog_build(&found, &rows, &options, false, error);
    for (size_t i = 0; i < found.count; i++)
        id_list_add(&ids, found.tables[i].id);
    catalog_free(&found);
    CL_TRY(status);

    CL_AUTO(cl_buffer) list = id_list_text(&ids, ',');
    return server_query(about->from.db, tables, error, "%s('{%s}'::oid[]) ORDER BY 1, 2",
                        candidates, list.text);
}

static void warn_of_unsafe(checkup *doctor, const PGresult *tables)
{
    CL_AUTO(cl_buffer) names = {0};
    uint64_t count = 0;

    for (int row = 0; row < PQntuples(tables); row++) {
        if (result_flag(tables, row, IS_SAFE))
            continue;
        text_add(&names, count++ > 0 ? ", " : "Tables: ");
        escape_qualified(&names, PQgetvalue(tables, row, SCHEMA), PQgetvalue(tables, row, TABLE));
    }
    if (count == 0)
        return;
    finding(doctor, SEVERITY_WARNING, "%s must not be published without a replica identity",
            count_text(count, "table").text);
    finding_explain(doctor, text_string(&names));
    finding_explain(
        doctor,
        "The server would refuse the application's updates and deletes on them. A primary key "
        "costs least; the statements below log whole old rows instead.");
}

static void print_statements(const checkup *doctor, const char *name, const PGresult *tables)
{
    CL_AUTO(cl_buffer) rest = {0};

    for (int row = 0; row < PQntuples(tables); row++) {
        /* A root has a row for each answer that its partitions give to the last question. */
        bool repeats =
            row > 0 &&
            strcmp(PQgetvalue(tables, row, TABLE), PQgetvalue(tables, row - 1, TABLE)) == 0 &&
            strcmp(PQgetvalue(tables, row, SCHEMA), PQgetvalue(tables, row - 1, SCHEMA)) == 0;

        if (!result_flag(tables, row, IS_SAFE) || repeats)
            continue;
        text_add(&rest, rest.size > 0 ? ", ONLY " : " FOR TABLE ONLY ");
        sql_add_name(&rest, PQgetvalue(tables, row, SCHEMA), doctor->for_terminal);
        text_add_char(&rest, '.');
        sql_add_name(&rest, PQgetvalue(tables, row, TABLE), doctor->for_terminal);
    }
    if (PQserverVersion(doctor->about.from.db->connection) >= 180000)
        text_add(&rest, " WITH (publish_generated_columns = stored)");
    finding_explain(doctor, "Run these as the owner of the tables. Add later tables to the "
                            "publication once they have a primary key.");
    finding_fix(doctor, "CREATE PUBLICATION %I%s", name, text_string(&rest));
    for (int row = 0; row < PQntuples(tables); row++) {
        const char *schema = PQgetvalue(tables, row, SCHEMA);
        const char *table = PQgetvalue(tables, row, TABLE);

        if (!result_flag(tables, row, IS_SAFE) && result_flag(tables, row, CAN_BE_FULL))
            finding_fix(doctor,
                        "BEGIN; ALTER TABLE ONLY %I.%I REPLICA IDENTITY FULL; ALTER PUBLICATION %I "
                        "ADD TABLE ONLY %I.%I; COMMIT",
                        schema, table, name, schema, table);
    }
}

static void add_word(cl_buffer *command, const char *flag, const char *word)
{
    bool is_plain =
        *word != '\0' &&
        word[strspn(
            word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./=,:")] == '\0';

    text_format(command, " %s %s", flag, is_plain ? "" : "'");
    for (; *word != '\0'; word++)
        text_format(command, "%c%s", *word, *word == '\'' ? "\\''" : "");
    text_add(command, is_plain ? "" : "'");
}

static void print_command(const checkup *doctor)
{
    const subject *about = &doctor->about;
    const PGconn *connection = about->from.db->connection;
    CL_AUTO(cl_buffer) command = {0};

    text_add(&command, "changelog capture --plugin pgoutput");
    if (plugin_options_get(&about->options, "publications") == NULL)
        text_add(&command, " -o publications=" SUGGESTED_NAME);
    for (size_t i = 0; i < about->options.count; i++) {
        CL_AUTO(cl_buffer) option = {0};

        text_format(&option, "%s=%s", about->options.items[i].name, about->options.items[i].value);
        add_word(&command, "-o", text_string(&option));
    }
    add_word(&command, "-h", PQhost(connection));
    add_word(&command, "-p", PQport(connection));
    add_word(&command, "-U", PQuser(connection));
    add_word(&command, "-d", PQdb(connection));
    add_word(&command, "--slot", about->slot ? about->slot : SUGGESTED_NAME);
    add_word(&command, "--log", about->path ? about->path : "./log");
    finding_explain(doctor, "Then capture with:");
    doctor->report(FINDING_COMMAND, text_string(&command));
}

/* The first of the named publications, or else the suggested one, that does not exist. Or NULL. */
static changelog_status find_missing(checkup *doctor, cl_arena *arena, const char **missing,
                                     changelog_error *error)
{
    const char *given = plugin_options_get(&doctor->about.options, "publications");
    const cl_entry *entry = NULL;
    AUTO_RESULT *found = NULL;

    cl_list_parse(given ? given : SUGGESTED_NAME, CL_LIST_NAMES, arena, &entry, NULL);
    for (*missing = NULL; entry != NULL && *missing == NULL; entry = entry->next) {
        CL_AUTO(cl_buffer) name = sql_literal(entry->table->text);

        CL_TRY(server_query(doctor->about.from.db, &found, error,
                            "SELECT FROM pg_publication WHERE pubname = %s", name.text));
        *missing = PQntuples(found) == 0 ? entry->table->text : NULL;
    }
    return CHANGELOG_OK;
}

changelog_status check_publications(checkup *doctor, changelog_error *error)
{
    subject *about = &doctor->about;
    finding_part level = about->source->is_stock ? SEVERITY_ERROR : SEVERITY_NOTE;
    CL_AUTO(cl_arena) arena = {0};
    AUTO_RESULT *tables = NULL;
    const char *missing;
    changelog_error failure;

    CL_TRY(find_missing(doctor, &arena, &missing, error));
    if (missing != NULL) {
        CL_TRY(find_candidates(about, &tables, error));
        warn_of_unsafe(doctor, tables);
        finding(doctor, level, "pgoutput needs a publication, and \"%s\" does not exist", missing);
        print_statements(doctor, missing, tables);
    } else if (!about->source->is_stock ||
               plugin_options_get(&about->options, "publications") == NULL) {
        finding(doctor, level, "pgoutput needs the option publications, and a publication exists");
    } else if (about->source->prepare(&about->from, &failure) != CHANGELOG_OK) {
        finding(doctor, SEVERITY_ERROR, "%s", failure.message);
        finding_explain(doctor, failure.hint);
        return CHANGELOG_OK;
    } else {
        finding(doctor, SEVERITY_OK, "the publications exist");
        doctor->can_snapshot = true;
        return CHANGELOG_OK;
    }
    print_command(doctor);
    return CHANGELOG_OK;
}
