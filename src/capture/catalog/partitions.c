/*
 * With publish_via_partition_root, pgoutput does not say which partition a row is in. So the
 * partitioned table is described as one that stores all their rows.
 */
#include "capture/catalog/reading.h"

static void find_partitions(const reading *all, full_table *full)
{
    const PGresult *parents = all->of[PARENTS];
    const PGresult *relations = all->of[RELATIONS];
    CL_AUTO(id_list) above = {0};

    id_list_add(&above, full->table.id);
    for (size_t i = 0; i < above.count; i++) {
        for (int link = 0; link < PQntuples(parents); link++) {
            uint32_t id = result_id(parents, link, 0);
            int row =
                result_id(parents, link, PARENT_ID) == above.ids[i] ? relation_row(all, id) : -1;

            if (row >= 0 && result_flag(relations, row, RELATION_PARTITIONED)) {
                id_list_add(&above, id);
            } else if (row >= 0 && !result_flag(relations, row, RELATION_UNLOGGED)) {
                id_list_add(&full->partitions, id);
                id_list_add(&full->table.parts,
                            hash_field(hash_field(0, relations, row, RELATION_STORAGE), parents,
                                       link, PARENT_VERSION));
            }
        }
    }
}

/* The partitions' identities decide what an old row holds, whatever that of their table is. */
static void describe_identity(const reading *all, full_table *full)
{
    cl_description *description = &full->description;
    bool is_full =
        description->identity == CHANGELOG_IDENTITY_FULL || description->primary_key.count == 0;
    bool has_key = true;

    for (size_t i = 0; i < full->partitions.count; i++) {
        char own = *PQgetvalue(all->of[RELATIONS], relation_row(all, full->partitions.ids[i]),
                               RELATION_IDENTITY);

        is_full &= own == CHANGELOG_IDENTITY_FULL;
        has_key &= own == CHANGELOG_IDENTITY_FULL || own == CHANGELOG_IDENTITY_DEFAULT;
    }
    if (description->identity == CHANGELOG_IDENTITY_INDEX)
        description->key = description->primary_key;
    if (is_full)
        description->identity = CHANGELOG_IDENTITY_FULL;
    else
        description->identity = has_key ? CHANGELOG_IDENTITY_DEFAULT : CHANGELOG_IDENTITY_NOTHING;
}

void describe_partitions(reading *all, full_table *full)
{
    find_partitions(all, full);
    describe_identity(all, full);
    full->description.storage = full->table.id;
    for (size_t i = 0; i < full->partitions.count; i++) {
        row_range rows = rows_of(all->of[ATTRIBUTES], full->partitions.ids[i]);

        full->table.blocks += result_number(
            all->of[RELATIONS], relation_row(all, full->partitions.ids[i]), RELATION_BLOCKS);
        for (size_t index = 0; index < full->description.column_count; index++) {
            cl_column *column = &full->description.columns[index];
            int row = attribute_named(all, rows, column->name, (int)index);

            if (column->fill.tag == CL_NULL && row >= 0)
                column->fill = read_fill(all, row, column->kind);
        }
    }
}
