#include "server/plugin_options.h"

#include <ctype.h>
#include <stdlib.h>

#include "common/settings.h"
#include "server/sql_text.h"

/* The plugin ignores a name's letter case and the spaces around it. */
static char *plain_name(const char *text, size_t size)
{
    while (size > 0 && isspace((unsigned char)text[size - 1]))
        size--;
    for (; size > 0 && isspace((unsigned char)*text); size--)
        text++;

    char *name = allocated(strndup(text, size));
    for (char *at = name; *at != '\0'; at++)
        *at = (char)tolower((unsigned char)*at);
    return name;
}

void plugin_options_add(plugin_options *options, const char *assignment)
{
    size_t size = strcspn(assignment, "=");

    options->items =
        allocated(reallocarray(options->items, options->count + 1, sizeof(plugin_option)));
    options->items[options->count++] =
        (plugin_option){plain_name(assignment, size),
                        allocated(strdup(assignment[size] ? assignment + size + 1 : "on"))};
}

static plugin_option *find(const plugin_options *options, const char *name)
{
    for (size_t i = 0; i < options->count; i++)
        if (strcmp(options->items[i].name, name) == 0)
            return &options->items[i];
    return NULL;
}

void plugin_options_set(plugin_options *options, const char *name, const char *value)
{
    if (find(options, name) == NULL)
        plugin_options_add(options, name);

    plugin_option *option = find(options, name);
    free(option->value);
    option->value = allocated(strdup(value));
}

const char *plugin_options_get(const plugin_options *options, const char *name)
{
    const plugin_option *option = find(options, name);

    return option ? option->value : NULL;
}

bool plugin_options_is_on(const plugin_options *options, const char *name)
{
    const char *value = plugin_options_get(options, name);
    bool on = true;

    return value == NULL || cl_bool_parse(value, &on, NULL) != CHANGELOG_OK || on;
}

void plugin_options_add_tables(plugin_options *options, const char *list)
{
    plugin_option *tables = find(options, "tables");
    cl_buffer joined = {0};

    if (tables == NULL || list == NULL || *list == '\0')
        return;
    text_format(&joined, "%s, %s", tables->value, list);
    free(tables->value);
    tables->value = text_finish(&joined).text;
}

void plugin_options_free(plugin_options *options)
{
    for (size_t i = 0; i < options->count; i++) {
        free(options->items[i].name);
        free(options->items[i].value);
    }
    free(options->items);
    *options = (plugin_options){0};
}

static void add_escaped(cl_buffer *out, const char *text)
{
    for (; *text != '\0'; text++) {
        if (*text == '\n' || *text == '\\')
            text_add_char(out, '\\');
        text_add_char(out, *text);
    }
}

cl_buffer plugin_options_store(const plugin_options *options)
{
    cl_buffer stored = {0};

    for (size_t i = 0; i < options->count; i++) {
        add_escaped(&stored, options->items[i].name);
        text_add_char(&stored, '=');
        add_escaped(&stored, options->items[i].value);
        text_add_char(&stored, '\n');
    }
    return text_finish(&stored);
}

plugin_options plugin_options_load(const char *stored)
{
    CL_AUTO(cl_buffer) line = {0};
    plugin_options options = {0};

    for (; stored != NULL && *stored != '\0'; stored++) {
        if (*stored == '\n') {
            plugin_options_add(&options, text_string(&line));
            line.size = 0;
            continue;
        }
        if (stored[0] == '\\' && stored[1] != '\0')
            stored++;
        text_add_char(&line, *stored);
    }
    return options;
}

plugin_options plugin_options_copy(const plugin_options *options)
{
    CL_AUTO(cl_buffer) stored = plugin_options_store(options);

    return plugin_options_load(stored.text);
}

cl_buffer plugin_options_as_argument(const plugin_options *options)
{
    cl_buffer sql = {0};

    text_add(&sql, "VARIADIC ARRAY[");
    for (size_t i = 0; i < options->count; i++) {
        text_add(&sql, i ? ", " : "");
        sql_add_literal(&sql, options->items[i].name);
        text_add(&sql, ", ");
        sql_add_literal(&sql, options->items[i].value);
    }
    text_add(&sql, "]::text[]");
    return text_finish(&sql);
}

/* The replication grammar has no escape strings, and takes a backslash as itself. */
cl_buffer plugin_options_as_list(const plugin_options *options)
{
    cl_buffer list = {0};

    for (size_t i = 0; i < options->count; i++) {
        text_add(&list, i ? ", " : " (");
        sql_add_quoted(&list, options->items[i].name, '"', "\"");
        text_add_char(&list, ' ');
        sql_add_quoted(&list, options->items[i].value, '\'', "'");
    }
    text_add(&list, options->count ? ")" : "");
    return text_finish(&list);
}
