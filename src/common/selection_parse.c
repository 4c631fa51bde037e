#include "common/selection.h"

#include <stdio.h>

typedef struct parser {
    const char *text;
    const char *at;
    cl_arena *arena;
    char *problem;
    char *names; /* room for every name of the list, since none grows when unquoted */
} parser;

static void *fail(parser *in, const char *what)
{
    size_t character = 1;

    for (const char *each = in->text; each < in->at; each++)
        character += (*each & 0xC0) != 0x80;
    if (in->arena->failed)
        (void)snprintf(in->problem, CL_PROBLEM_SIZE, "out of memory");
    else if (*in->at)
        (void)snprintf(in->problem, CL_PROBLEM_SIZE, "%s at character %zu", what, character);
    else
        (void)snprintf(in->problem, CL_PROBLEM_SIZE, "%s at the end", what);
    return NULL;
}

static bool begins(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* No-break spaces and byte order marks come along when a list is pasted. */
static size_t space_size(const char *at)
{
    if (*at && strchr(" \t\r\n\f\v", *at))
        return 1;
    return begins(at, "\xC2\xA0") ? 2 : begins(at, "\xEF\xBB\xBF") ? 3 : 0;
}

static void skip_spaces(parser *in)
{
    while (space_size(in->at))
        in->at += space_size(in->at);
}

static bool take(parser *in, char mark)
{
    skip_spaces(in);
    if (*in->at != mark)
        return false;
    in->at++;
    return true;
}

/* Read as part of a name, these would match nothing without a word of warning. */
static bool is_foreign_mark(const char *at)
{
    return strchr("'`;[]{}%?|\\=", *at) || begins(at, "\xE2\x80\x98") ||
           begins(at, "\xE2\x80\x99") || begins(at, "\xE2\x80\x9C") || begins(at, "\xE2\x80\x9D");
}

static bool read_quoted(parser *in)
{
    const char *opening = in->at++;

    for (; *in->at; in->at++) {
        if (*in->at == '"' && *++in->at != '"')
            return true;
        *in->names++ = *in->at;
    }
    in->at = opening;
    return false;
}

static cl_pattern *read_pattern(parser *in)
{
    cl_pattern *pattern = cl_arena_zeroed(in->arena, sizeof(*pattern));

    if (!pattern)
        return fail(in, "out of memory");
    skip_spaces(in);
    pattern->text = in->names;
    while (*in->at && !space_size(in->at) && !strchr(",.()", *in->at)) {
        char next = *in->at;

        if (next == '"') {
            if (!read_quoted(in))
                return fail(in, "the quote is never closed");
            continue;
        }
        if (is_foreign_mark(in->at))
            return fail(in, "a name with this character needs straight double quotes");
        pattern->wild |= next == '*';
        *in->names++ = (char)(next == '*' ? '\0' : next >= 'A' && next <= 'Z' ? next + 32 : next);
        in->at++;
    }
    pattern->size = (size_t)(in->names - pattern->text);
    *in->names++ = '\0';
    return pattern->size ? pattern : fail(in, "a name is missing");
}

static cl_pattern *read_columns(parser *in)
{
    cl_pattern *first = NULL;
    cl_pattern **last = &first;

    if (!take(in, '('))
        return fail(in, "columns in parentheses are missing");
    for (;; last = &(*last)->next) {
        bool more;

        *last = read_pattern(in);
        if (!*last)
            return NULL;
        more = take(in, ',');
        if (take(in, ')'))
            return first;
        if (!more)
            return fail(in, "a comma or a closing parenthesis is missing");
    }
}

static cl_entry *read_entry(parser *in, cl_list_form form)
{
    cl_entry *entry = cl_arena_zeroed(in->arena, sizeof(*entry));
    const char *begin = in->at;
    const char *end;

    if (!entry)
        return fail(in, "out of memory");
    entry->table = read_pattern(in);
    end = in->at;
    if (entry->table && form != CL_LIST_NAMES && take(in, '.')) {
        entry->schema = entry->table;
        entry->table = read_pattern(in);
        end = in->at;
    }
    if (!entry->table)
        return NULL;
    if (form == CL_LIST_NAMES && entry->table->wild)
        return fail(in, "wildcards are not allowed");
    entry->spelled =
        cl_arena_string(in->arena, (cl_span){(const uint8_t *)begin, (size_t)(end - begin)});
    if (!entry->spelled)
        return fail(in, "out of memory");
    if (form != CL_LIST_COLUMNS)
        return entry;
    entry->columns = read_columns(in);
    return entry->columns ? entry : NULL;
}

bool cl_list_parse(const char *text, cl_list_form form, cl_arena *arena, const cl_entry **list,
                   char problem[CL_PROBLEM_SIZE])
{
    parser in = {text, text, arena, problem, cl_arena_alloc(arena, strlen(text) + 1)};
    cl_entry *first = NULL;

    if (!in.names) {
        fail(&in, "out of memory");
        return false;
    }
    skip_spaces(&in);
    for (cl_entry **last = &first; *in.at; last = &(*last)->next) {
        *last = read_entry(&in, form);
        if (!*last)
            return false;
        if (!take(&in, ',') && *in.at) {
            fail(&in, *in.at == '.'   ? "the name has too many parts"
                      : *in.at == '(' ? "columns are not allowed"
                                      : "a comma is missing");
            return false;
        }
        skip_spaces(&in);
    }
    *list = first;
    return true;
}

const char *cl_list_hint(cl_list_form form)
{
    if (form == CL_LIST_NAMES)
        return "Separate names with commas, as in: sales, \"Big Orders\"";
    if (form == CL_LIST_TABLES)
        return "Separate tables with commas, as in: public.orders, sales.*, \"Big Table\"";
    return "Give tables with their columns, as in: public.users(password, ssn*), orders(total)";
}
