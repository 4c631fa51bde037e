#include "common/selection.h"

#include "common/scan.h"
#include "common/utf8.h"

typedef struct parser {
    const char *text;
    const char *at;
    cl_list_form form;
    cl_arena *arena;
    changelog_error *error;
    char *names; /* room for every name of the list, since none grows when unquoted */
} parser;

static changelog_status fail(const parser *in, const char *what)
{
    const char *hint = cl_list_hint(in->form);
    size_t character = 1;

    if (*in->at == '\0')
        return cl_fail(in->error, CHANGELOG_ERROR_USAGE, hint, "%s at the end", what);
    for (const char *each = in->text; each < in->at; each++)
        character += !cl_utf8_continues(*each);
    return cl_fail(in->error, CHANGELOG_ERROR_USAGE, hint, "%s at character %zu", what, character);
}

static bool take(parser *in, const char *mark)
{
    skip_spaces(&in->at);
    return take_char(&in->at, mark);
}

/* These quote or separate names in other languages. Within a name they would match no table. */
static bool is_foreign_mark(const char *at)
{
    return strchr("'`;[]{}%?|\\=", *at) || begins(at, "\xE2\x80\x98") ||
           begins(at, "\xE2\x80\x99") || begins(at, "\xE2\x80\x9C") || begins(at, "\xE2\x80\x9D");
}

static changelog_status read_quoted(parser *in)
{
    for (const char *next = in->at + 1; *next; next++) {
        if (begins(next, "\"\"")) {
            next++;
        } else if (*next == '"') {
            in->at = next + 1;
            return CHANGELOG_OK;
        }
        *in->names++ = *next;
    }
    return fail(in, "the quote is never closed");
}

static changelog_status read_pattern(parser *in, cl_pattern **result)
{
    cl_pattern *pattern = cl_arena_zeroed(in->arena, sizeof(*pattern));

    if (!pattern) {
        cl_fail_memory(in->error);
        return CHANGELOG_ERROR_MEMORY;
    }
    *result = pattern;
    skip_spaces(&in->at);
    pattern->text = in->names;
    while (*in->at && !space_size(in->at) && !strchr(",.()", *in->at)) {
        if (*in->at == '"') {
            CL_TRY(read_quoted(in));
            continue;
        }
        if (is_foreign_mark(in->at))
            return fail(in, "a name with this character needs straight double quotes");
        pattern->wild |= *in->at == '*';
        *in->names++ = (char)(*in->at == '*' ? '\0' : lower(*in->at));
        in->at++;
    }
    pattern->size = (size_t)(in->names - pattern->text);
    *in->names++ = '\0';
    return pattern->size ? CHANGELOG_OK : fail(in, "a name is missing");
}

static changelog_status read_columns(parser *in, cl_pattern **last)
{
    if (!take(in, "("))
        return fail(in, "columns in parentheses are missing");
    for (;; last = &(*last)->next) {
        CL_TRY(read_pattern(in, last));

        bool more = take(in, ",");
        if (take(in, ")"))
            return CHANGELOG_OK;
        if (!more)
            return fail(in, "a comma or a closing parenthesis is missing");
    }
}

static changelog_status read_entry(parser *in, cl_entry *entry)
{
    const char *begin = in->at;

    CL_TRY(read_pattern(in, &entry->table));

    const char *end = in->at;
    if (in->form == CL_LIST_NAMES) {
        if (entry->table->wild)
            return fail(in, "wildcards are not allowed");
    } else if (take(in, ".")) {
        entry->schema = entry->table;
        CL_TRY(read_pattern(in, &entry->table));
        end = in->at;
    }
    entry->spelled =
        cl_arena_string(in->arena, (cl_span){(const uint8_t *)begin, (size_t)(end - begin)});
    if (!entry->spelled)
        return cl_fail_memory(in->error);
    return in->form == CL_LIST_COLUMNS ? read_columns(in, &entry->columns) : CHANGELOG_OK;
}

changelog_status cl_list_parse(const char *text, cl_list_form form, cl_arena *arena,
                               const cl_entry **list, changelog_error *error)
{
    parser in = {text, text, form, arena, error, cl_arena_alloc(arena, strlen(text) + 1)};
    cl_entry *first = NULL;

    skip_spaces(&in.at);
    for (cl_entry **last = &first; *in.at; last = &(*last)->next) {
        *last = cl_arena_zeroed(arena, sizeof(**last));
        if (!*last || !in.names)
            return cl_fail_memory(error);
        CL_TRY(read_entry(&in, *last));
        if (take(&in, ","))
            skip_spaces(&in.at);
        else if (*in.at)
            return fail(&in, *in.at == '.'   ? "the name has too many parts"
                             : *in.at == '(' ? "columns are not allowed"
                                             : "a comma is missing");
    }
    *list = first;
    return CHANGELOG_OK;
}

const char *cl_list_hint(cl_list_form form)
{
    if (form == CL_LIST_NAMES)
        return "Separate names with commas, as in: sales, \"Big Orders\"";
    if (form == CL_LIST_TABLES)
        return "Separate tables with commas, as in: public.orders, sales.*, \"Big Table\"";
    return "Give tables with their columns, as in: public.users(password, ssn*), orders(total)";
}
