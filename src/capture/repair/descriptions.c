#include "capture/repair/descriptions.h"

#include "capture/whole/marks.h"

bool keeps_text(const changelog_column *before, const changelog_column *after)
{
    return changelog_column_type_oid(before, CHANGELOG_TYPE_BASE) ==
               changelog_column_type_oid(after, CHANGELOG_TYPE_BASE) ||
           (changelog_column_kind(before) == CHANGELOG_KIND_TEXT &&
            changelog_column_kind(after) == CHANGELOG_KIND_TEXT);
}

static bool relations_differ(const cl_relation *a, const cl_relation *b)
{
    return a->id != b->id || !same_name(a, b);
}

bool descriptions_differ(const changelog_table *before, const changelog_table *after)
{
    const cl_description *a = &before->description;
    const cl_description *b = &after->description;
    bool differ = changelog_table_diff(before, after, NULL, 0) > 0 ||
                  a->primary_key.count != b->primary_key.count ||
                  has_column_flag(before, CHANGELOG_COLUMN_ID_UNSURE) ||
                  is_marked_kept(before) != is_marked_kept(after);

    for (size_t i = 0; !differ && i < CL_LENGTH(a->relations); i++)
        differ = relations_differ(&a->relations[i], &b->relations[i]);
    for (size_t i = 0; !differ && i < a->primary_key.count; i++)
        differ = a->primary_key.columns[i] != b->primary_key.columns[i];
    for (size_t i = 0; !differ && i < a->column_count; i++)
        differ = strcmp(a->columns[i].types[0].name, b->columns[i].types[0].name) != 0;
    return differ;
}
