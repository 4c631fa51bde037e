#include "server/unmatched.h"

#include <ctype.h>

#include "common/selection.h"

enum { SCHEMA, TABLE, SPELLED };

/* The letters to add, remove or replace, regardless of case. `a` has at most CL_SPELLED_SIZE. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t size = strlen(a);
    size_t row[CL_SPELLED_SIZE + 1];

    for (size_t i = 0; i <= size; i++)
        row[i] = i;
    for (; *b != '\0'; b++) {
        size_t diagonal = row[0]++;

        for (size_t i = 1; i <= size; i++) {
            size_t replaced =
                diagonal + (tolower((unsigned char)a[i - 1]) != tolower((unsigned char)*b));

            diagonal = row[i];
            row[i] = CL_MIN(replaced, CL_MIN(row[i], row[i - 1]) + 1);
        }
    }
    return row[size];
}

static size_t distance_to(const cl_pattern *pattern, const char *name)
{
    char spelled[CL_SPELLED_SIZE];

    if (pattern == NULL || cl_pattern_matches(pattern, name))
        return 0;
    return 1 + edit_distance(cl_pattern_spell(pattern, spelled), name);
}

/* Returns the row, and sets `*distance` to 0 if the entry matches it. */
static int find_nearest(const cl_entry *entry, const PGresult *tables, size_t *distance)
{
    int nearest = 0;

    *distance = SIZE_MAX;
    for (int row = 0; row < PQntuples(tables); row++) {
        cl_relation table = {0, PQgetvalue(tables, row, SCHEMA), PQgetvalue(tables, row, TABLE)};

        if (cl_entry_covers(entry, (cl_lineage){&table, 1})) {
            *distance = 0;
            return row;
        }
    }
    for (int row = 0; row < PQntuples(tables); row++) {
        size_t each = distance_to(entry->schema, PQgetvalue(tables, row, SCHEMA)) +
                      distance_to(entry->table, PQgetvalue(tables, row, TABLE));

        if (each < *distance) {
            *distance = each;
            nearest = row;
        }
    }
    return nearest;
}

static void report_list(const char *option, const char *value, const PGresult *tables,
                        unmatched_reporter *report, void *context)
{
    const cl_entry *entry = NULL;
    cl_arena arena = {0};
    cl_buffer sentence = {0};

    cl_list_parse(value ? value : "", CL_LIST_TABLES, &arena, &entry, NULL);
    for (; entry != NULL; entry = entry->next) {
        size_t distance;
        int nearest = find_nearest(entry, tables, &distance);

        if (distance == 0)
            continue;
        sentence.size = 0;
        text_format(&sentence, "%s in %s matches no table", entry->spelled, option);
        if (PQntuples(tables) > 0)
            text_format(&sentence, "; the nearest is %s", PQgetvalue(tables, nearest, SPELLED));
        report(context, text_string(&sentence));
    }
    cl_buffer_free(&sentence);
    cl_arena_free(&arena);
}

void unmatched_report(session *db, const plugin_options *options, const char *whole_rows,
                      unmatched_reporter *report, void *context)
{
    const char *included = plugin_options_get(options, "tables");
    const char *excluded = plugin_options_get(options, "exclude-tables");
    AUTO_RESULT *tables = NULL;
    changelog_error ignored;

    if (included == NULL && excluded == NULL && whole_rows == NULL)
        return;
    server_query(
        db, &tables, &ignored,
        "SELECT nspname, relname, c.oid::regclass FROM pg_class AS c "
        "JOIN pg_namespace AS n ON n.oid = relnamespace "
        "WHERE relkind IN ('r', 'p') AND relpersistence <> 't' AND c.oid >= 16384 ORDER BY 1, 2");
    if (tables == NULL)
        return;
    report_list("the option tables", included, tables, report, context);
    report_list("the option exclude-tables", excluded, tables, report, context);
    report_list("--whole-rows", whole_rows, tables, report, context);
}
