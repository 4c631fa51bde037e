#include "plugin/exclusion.h"

#include "plugin/catalog_view.h"
#include "plugin/encoding.h"
#include "plugin/table.h"

#include "catalog/pg_inherits.h"
#include "mb/pg_wchar.h"
#include "utils/catcache.h"

static List *find_tables_named(const cl_entry *entry, const char *name)
{
    NameData key = {{0}};
    CatCList *candidates;
    List *found = NIL;

    memcpy(key.data, name, pg_mbcliplen(name, (int)strlen(name), NAMEDATALEN - 1));
    candidates = SearchSysCacheList1(RELNAMENSP, NameGetDatum(&key));
    for (int i = 0; i < candidates->n_members; i++) {
        Form_pg_class class = (Form_pg_class)GETSTRUCT(&candidates->members[i]->tuple);

        /* A view that has taken over a renamed table's name must not hide the rename. */
        if ((class->relkind == RELKIND_RELATION || class->relkind == RELKIND_PARTITIONED_TABLE) &&
            class->relpersistence != RELPERSISTENCE_TEMP &&
            cl_entry_covers(entry, table_lineage(list_make1_oid(class->oid))))
            found = lappend_oid(found, class->oid);
    }
    ReleaseSysCacheList(candidates);
    return found;
}

static List *find_tables(const cl_entry *entry)
{
    List *found = NIL;

    for (const cl_pattern *name = entry->table; name; name = name->other_reading)
        found = list_concat(found, find_tables_named(entry, name_from_utf8(name->text)));
    return found;
}

List *exclusions_resolve(const cl_entry *exclusions)
{
    List *present = NIL;

    for (const cl_entry *entry = exclusions; entry; entry = entry->next)
        present = lappend(present, cl_entry_is_literal(entry) ? find_tables(entry) : NIL);
    return present;
}

/* Whether the entry may be meant for this table: misspelled, or under an earlier or later name. */
static bool may_mean(const cl_entry *entry, List *present, cl_lineage lineage)
{
    for (size_t i = 0; i < lineage.count; i++)
        if (list_member_oid(present, lineage.relations[i].id))
            return true;
    return present == NIL && find_tables(entry) == NIL;
}

/* The table and all that it inherits from, since a parent's columns are its children's too. */
static cl_lineage with_all_parents(Oid relid)
{
    List *family = list_make1_oid(relid);
    ListCell *link;

    for (int i = 0; i < list_length(family); i++)
        foreach (link, catalog_rows(parents_by_table, list_nth_oid(family, i), NULL))
            family = list_append_unique_oid(
                family, ((Form_pg_inherits)GETSTRUCT((HeapTuple)lfirst(link)))->inhparent);
    return table_lineage(family);
}

void exclusions_mark(const cl_entry *exclusions, List *present, const cl_description *description,
                     const char *const *names, bool *excluded)
{
    const cl_relation *table = &description->relations[CHANGELOG_REPORTED];
    cl_lineage lineage = with_all_parents(description->relations[CHANGELOG_LEAF].id);
    const char *qualified = name_from_utf8(psprintf("\"%s\".\"%s\"", table->schema, table->name));
    const char *name =
        cl_list_mark_columns(exclusions, lineage, names, description->column_count, excluded);
    int index = 0;

    if (name)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
                errmsg("exclude-columns names \"%s\", which is not a column of %s",
                       name_from_utf8(name), qualified),
                errhint(CL_MISSING_EXCLUSION_HINT));
    name = cl_description_marked_key(description, excluded);
    if (name)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("exclude-columns names \"%s\", which is a key column of %s",
                       name_from_utf8(name), qualified),
                errhint(CL_EXCLUDED_KEY_HINT));
    for (const cl_entry *entry = exclusions; entry; entry = entry->next, index++) {
        name = cl_entry_is_literal(entry)
                   ? cl_entry_unmarked_column(entry, names, description->column_count, excluded)
                   : NULL;
        if (name && may_mean(entry, list_nth(present, index), lineage))
            ereport(
                ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
                errmsg("exclude-columns names the table %s, which is misspelled or was renamed",
                       name_from_utf8(entry->spelled)),
                errdetail("Column \"%s\" of %s would be sent.", name_from_utf8(name), qualified),
                errhint("Name the table as it is called at this point of the stream. End a table's "
                        "name with * if it need not exist."));
    }
}
