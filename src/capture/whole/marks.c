#include "capture/whole/marks.h"

#include "common/program/text.h"

bool is_marked_kept(const changelog_table *shape)
{
    const cl_description *table = &shape->description;

    return table->identity == CHANGELOG_IDENTITY_FULL && table->key.count > 0 &&
           (table->columns[table->key.columns[0]].flags & CHANGELOG_COLUMN_KEPT_KEY);
}

bool should_keep(const cl_entry *list, const changelog_table *shape)
{
    const cl_description *table = &shape->description;
    bool sends_key = table->identity == CHANGELOG_IDENTITY_DEFAULT ||
                     table->identity == CHANGELOG_IDENTITY_INDEX || is_marked_kept(shape);

    return sends_key && table->key.count > 0 &&
           cl_list_covers(list, (cl_lineage){table->relations, CL_LENGTH(table->relations)});
}

const changelog_table *marked_if_kept(const cl_entry *list, const changelog_table *shape)
{
    CL_AUTO(cl_buffer) columns = {0};
    cl_description marked = shape->description;
    const changelog_table *result = NULL;

    if (!should_keep(list, shape) || is_marked_kept(shape))
        return changelog_table_retain(shape);
    text_add_bytes(&columns, (const char *)marked.columns, marked.column_count * sizeof(cl_column));
    marked.columns = (cl_column *)columns.data;
    marked.identity = CHANGELOG_IDENTITY_FULL;
    for (size_t i = 0; i < marked.key.count; i++)
        marked.columns[marked.key.columns[i]].flags |= CHANGELOG_COLUMN_KEPT_KEY;
    must_have_memory(cl_table_of(&marked, &result, NULL) == CHANGELOG_OK);
    return result;
}
