/* What the named publications say of a table. It follows the rules of plugin/publication.c. */
#include "capture/catalog/reading.h"

#include <stdlib.h>

/* How one publication comes to include a table. */
typedef struct membership {
    int publication; /* its row */
    size_t level;    /* in the ancestry: the relation whose filter and column list count */
    int listed;      /* that relation's row of MEMBERS; -1 if it is included with others */
    uint32_t ground;
} membership;

static int find_member(const reading *all, int publication, uint32_t id, bool is_schema)
{
    const PGresult *members = all->of[MEMBERS];
    row_range rows = rows_of(members, id);

    for (int row = rows.first; row < rows.end; row++)
        if (result_id(members, row, MEMBER_PUBLICATION) ==
                result_id(all->of[PUBLICATIONS], publication, 0) &&
            result_flag(members, row, MEMBER_IS_SCHEMA) == is_schema)
            return row;
    return -1;
}

static int find_schema(const reading *all, int publication, uint32_t table_id)
{
    return find_member(
        all, publication,
        result_id(all->of[RELATIONS], relation_row(all, table_id), RELATION_SCHEMA_ID), true);
}

/* Each change of a membership gives it another OID, and each of a publication another version. */
static bool find_membership(const reading *all, cl_lineage ancestry, membership *found)
{
    const PGresult *publications = all->of[PUBLICATIONS];
    int own = found->publication;

    found->listed = -1;
    found->ground = hash_field(0, publications, own, PUBLICATION_VERSION);
    for (size_t level = ancestry.count; level-- > 0;) {
        uint32_t id = ancestry.relations[level].id;
        int member = CL_MAX(find_schema(all, own, id), find_member(all, own, id, false));

        found->level = result_flag(publications, own, PUBLICATION_VIA_ROOT) ? level : 0;
        if (result_flag(publications, own, PUBLICATION_HAS_ALL))
            return true;
        if (member < 0)
            continue;
        found->ground = hash_field(found->ground, all->of[MEMBERS], member, MEMBER_ID);
        id = ancestry.relations[found->level].id;
        if (find_schema(all, own, id) < 0)
            found->listed = find_member(all, own, id, false);
        return true;
    }
    return false;
}

/* A row passes if the filter of any publication of inserts lets it. */
static void read_filters(const reading *all, const membership *found, size_t count,
                         full_table *full)
{
    for (const membership *each = found; each < found + count; each++) {
        if (each->level != full->sent_as ||
            !(result_id(all->of[PUBLICATIONS], each->publication, PUBLICATION_OPERATIONS) &
              PUBLISHES_INSERTS))
            continue;
        if (each->listed < 0 || !result_flag(all->of[MEMBERS], each->listed, MEMBER_FILTERED)) {
            id_list_free(&full->filters);
            return;
        }
        id_list_add(&full->filters, result_id(all->of[MEMBERS], each->listed, MEMBER_ID));
    }
}

/* Only the memberships that are highest in the ancestry have a say in rows and columns. */
static void read_rule(const reading *all, const membership *found, size_t count, full_table *full)
{
    const PGresult *members = all->of[MEMBERS];
    uint32_t hash = 0;
    bool restricted = false;

    for (size_t i = 0; i < count; i++)
        full->sent_as = CL_MAX(full->sent_as, found[i].level);
    for (const membership *each = found; each < found + count; each++) {
        if (each->level != full->sent_as)
            continue;
        full->is_via_root |=
            result_flag(all->of[PUBLICATIONS], each->publication, PUBLICATION_VIA_ROOT);
        full->sends_generated |=
            result_flag(all->of[PUBLICATIONS], each->publication, PUBLICATION_HAS_GENERATED);
        hash = hash * 31 + each->ground;
        if (each->listed < 0)
            continue;
        hash = hash_field(hash, members, each->listed, MEMBER_ID);
        if (!PQgetisnull(members, each->listed, MEMBER_COLUMNS))
            full->list = (column_list){full->ancestry.relations[full->sent_as].id,
                                       PQgetvalue(members, each->listed, MEMBER_COLUMNS)};
        restricted |=
            full->list.numbers != NULL || result_flag(members, each->listed, MEMBER_FILTERED);
    }
    full->sends_generated |= full->list.numbers != NULL;
    full->table.selected.rule = restricted ? hash : 0;
}

bool publications_select(reading *all, full_table *full)
{
    const PGresult *publications = all->of[PUBLICATIONS];
    catalog_table *table = &full->table;
    membership *found = scratch_array(all, all->publications.count, sizeof(membership));
    uint32_t operations = 0;
    bool always = false;
    size_t count = 0;

    for (size_t i = 0; i < all->publications.count; i++) {
        membership *each = &found[count];

        each->publication = (int)all->publications.ids[i];
        if (!find_membership(all, full->ancestry, each))
            continue;
        operations |= result_id(publications, each->publication, PUBLICATION_OPERATIONS);
        always |= result_flag(publications, each->publication, PUBLICATION_HAS_ALL);
        count++;
    }
    if (operations == 0)
        return false;
    for (size_t i = 0; i < count; i++)
        id_list_add(&table->selected.publications, found[i].ground);
    read_rule(all, found, count, full);
    read_filters(all, found, count, full);
    table->selected.rule ^= operations;
    table->filtered |= !always;
    table->has_inserts = operations & PUBLISHES_INSERTS;
    table->has_all_changes &= operations == PUBLISHES_ALL;
    return true;
}

bool column_list_has(const reading *all, column_list list, const char *name)
{
    const PGresult *attributes = all->of[ATTRIBUTES];
    char *end;

    if (list.numbers == NULL)
        return true;

    int row = attribute_named(all, rows_of(attributes, list.table_id), name, 0);
    for (const char *at = list.numbers; row >= 0 && *at != '\0'; at = end)
        if (strtol(at, &end, 10) == result_number(attributes, row, ATTRIBUTE_NUMBER))
            return true;
    return false;
}
