#include "common/selection.h"

#include "common/utf8.h"

/* PostgreSQL cuts longer names to this many bytes, so people may type more than it stores. */
#define LONGEST_NAME 63

/* The cut falls between characters, so it can leave a name a few bytes short of the limit. */
static bool is_cut_to(const char *typed, const char *name)
{
    size_t size = strlen(name);
    size_t next_end = size + 1;

    if (strncmp(typed, name, size) != 0)
        return false;
    if (typed[size] == '\0')
        return true;
    while (cl_utf8_continues(typed[next_end]))
        next_end++;
    return next_end > LONGEST_NAME;
}

static bool reading_matches(const cl_pattern *pattern, const char *name)
{
    const char *at = pattern->text;
    const char *end = at + pattern->size;
    const char *after_wildcard = NULL;
    const char *retry = NULL;

    if (!pattern->wild)
        return is_cut_to(at, name);
    while (*name) {
        if (at < end && *at == '\0') {
            after_wildcard = ++at;
            retry = name;
        } else if (at < end && *at == *name) {
            at++;
            name++;
        } else if (after_wildcard) {
            at = after_wildcard;
            name = ++retry;
        } else {
            return false;
        }
    }
    while (at < end && *at == '\0')
        at++;
    return at == end;
}

bool cl_pattern_matches(const cl_pattern *pattern, const char *name)
{
    return reading_matches(pattern, name) ||
           (pattern->other_reading && reading_matches(pattern->other_reading, name));
}

const char *cl_pattern_spell(const cl_pattern *pattern, char text[CL_SPELLED_SIZE])
{
    size_t size = CL_MIN(pattern->size, CL_SPELLED_SIZE - 1);

    while (size < pattern->size && size && cl_utf8_continues(pattern->text[size]))
        size--;
    for (size_t i = 0; i < size; i++)
        text[i] = (char)(pattern->text[i] ? pattern->text[i] : '*');
    text[size] = '\0';
    return text;
}

bool cl_entry_covers(const cl_entry *entry, cl_lineage lineage)
{
    for (size_t i = 0; i < lineage.count; i++)
        if ((!entry->schema || cl_pattern_matches(entry->schema, lineage.relations[i].schema)) &&
            cl_pattern_matches(entry->table, lineage.relations[i].name))
            return true;
    return false;
}

bool cl_list_covers(const cl_entry *list, cl_lineage lineage)
{
    for (; list; list = list->next)
        if (cl_entry_covers(list, lineage))
            return true;
    return false;
}

/* Returns the first pattern that matches nothing; one with a wildcard only if `strict`. */
static const cl_pattern *mark_columns(const cl_entry *list, cl_lineage lineage,
                                      const char *const *names, size_t count, bool *marks,
                                      bool strict)
{
    const cl_pattern *missing = NULL;

    for (size_t i = 0; i < count; i++)
        marks[i] = false;
    for (; list; list = list->next) {
        if (!cl_entry_covers(list, lineage))
            continue;
        for (const cl_pattern *column = list->columns; column; column = column->next) {
            bool found = false;

            for (size_t i = 0; i < count; i++)
                if (cl_pattern_matches(column, names[i]))
                    found = marks[i] = true;
            if (!found && !missing && (strict || !column->wild))
                missing = column;
        }
    }
    return missing;
}

const char *cl_list_mark_columns(const cl_entry *list, cl_lineage lineage, const char *const *names,
                                 size_t count, bool *marks)
{
    const cl_pattern *missing = mark_columns(list, lineage, names, count, marks, false);

    return missing ? missing->text : NULL;
}

bool cl_selection_wants(const cl_selection *selection, cl_lineage lineage)
{
    return (!selection->tables || cl_list_covers(selection->tables, lineage)) &&
           !cl_list_covers(selection->exclude_tables, lineage);
}

bool cl_selection_watches(const cl_selection *selection, cl_lineage lineage,
                          const char *const *names, size_t count, bool *marks,
                          const cl_pattern **missing)
{
    *missing = mark_columns(selection->watch_columns, lineage, names, count, marks, true);
    return !*missing && cl_list_covers(selection->watch_columns, lineage);
}

bool cl_entry_is_literal(const cl_entry *entry)
{
    return !entry->table->wild && !(entry->schema && entry->schema->wild);
}

const char *cl_entry_unmarked_column(const cl_entry *entry, const char *const *names, size_t count,
                                     const bool *marks)
{
    for (const cl_pattern *column = entry->columns; column; column = column->next)
        for (size_t i = 0; i < count; i++)
            if (!marks[i] && cl_pattern_matches(column, names[i]))
                return names[i];
    return NULL;
}
