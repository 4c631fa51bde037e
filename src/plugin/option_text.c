#include "plugin/option_text.h"

#include "common/utf8.h"
#include "plugin/encoding.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"

static bool may_be_utf8(const char *text)
{
    int client = pg_get_client_encoding();

    return (client == GetDatabaseEncoding() || client == PG_SQL_ASCII) &&
           cl_is_utf8(cl_span_of(text));
}

/* Text that the database could not hold is hardly meant to name anything in it. */
static bool is_likely_utf8(const char *text)
{
    return may_be_utf8(text) && name_from_utf8(text) != text;
}

const char *option_to_utf8(const char *value)
{
    return is_likely_utf8(value) ? value : name_to_utf8(value);
}

/* Converts the stretches between the wildcards. */
static cl_pattern convert_pattern(const cl_pattern *raw, const char *(*convert)(const char *))
{
    const char *end = raw->text + raw->size;
    StringInfoData text;

    initStringInfo(&text);
    for (const char *part = raw->text; part <= end; part += strlen(part) + 1) {
        if (part != raw->text)
            appendStringInfoChar(&text, '\0');
        appendStringInfoString(&text, convert(part));
    }
    return (cl_pattern){raw->next, text.data, text.len, raw->wild};
}

static void give_both_readings(cl_pattern *first)
{
    for (cl_pattern *each = first; each; each = each->next) {
        cl_pattern *as_stored = palloc(sizeof(cl_pattern));

        *as_stored = convert_pattern(each, name_to_utf8);
        *each = convert_pattern(each, option_to_utf8);
        each->other_reading = as_stored;
    }
}

changelog_status option_parse_list(const char *value, cl_list_form form, cl_arena *arena,
                                   const cl_entry **list, changelog_error *error)
{
    const char *converted = name_to_utf8(value);

    if (!may_be_utf8(value) && cl_is_utf8(cl_span_of(converted)))
        return cl_list_parse(converted, form, arena, list, error);
    /* Every server encoding keeps ASCII as it is, so the list can be split before it is converted.
     */
    CL_TRY(cl_list_parse(value, form, arena, list, error));
    for (const cl_entry *entry = *list; entry; entry = entry->next) {
        give_both_readings(entry->schema);
        give_both_readings(entry->table);
        give_both_readings(entry->columns);
    }
    return CHANGELOG_OK;
}
