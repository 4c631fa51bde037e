#include "server/plugin_options.h"

#include <ctype.h>
#include <stdlib.h>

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

const char *plugin_options_get(const plugin_options *options, const char *name)
{
    const plugin_option *option = find(options, name);

    return option ? option->value : NULL;
}

void plugin_options_add_tables(plugin_options *options, const char *list)
{
    plugin_option *tables = find(options, "tables");
    cl_buffer joined = {0};

    if (tables == NULL || list == NULL || *list == '\0')
        return;
    text_format(&joined, "%s, %s", tables->value, list);
    free(tables->value);
    tables->value = allocated(strdup(text_string(&joined)));
    cl_buffer_free(&joined);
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

static void add_escaped(cl_buffer *note, const char *text)
{
    for (; *text != '\0'; text++) {
        if (*text == '\n' || *text == '\\')
            text_add_char(note, '\\');
        text_add_char(note, *text);
    }
}

void plugin_options_store(const plugin_options *options, cl_buffer *note)
{
    for (size_t i = 0; i < options->count; i++) {
        add_escaped(note, options->items[i].name);
        text_add_char(note, '=');
        add_escaped(note, options->items[i].value);
        text_add_char(note, '\n');
    }
}

plugin_options plugin_options_load(const char *note)
{
    plugin_options options = {0};
    cl_buffer line = {0};

    for (; note != NULL && *note != '\0'; note++) {
        if (*note == '\n') {
            plugin_options_add(&options, text_string(&line));
            line.size = 0;
        } else {
            note += note[0] == '\\' && note[1] != '\0';
            text_add_char(&line, *note);
        }
    }
    cl_buffer_free(&line);
    return options;
}

plugin_options plugin_options_of_log(const changelog_log *log)
{
    plugin_options options = plugin_options_load(changelog_log_note(log, NOTE_OPTIONS));

    plugin_options_add_tables(&options, changelog_log_note(log, NOTE_ADDED_TABLES));
    return options;
}

void plugin_options_as_argument(const plugin_options *options, cl_buffer *sql)
{
    text_add(sql, "VARIADIC ARRAY[");
    for (size_t i = 0; i < options->count; i++) {
        text_add(sql, i ? ", " : "");
        sql_add_literal(sql, options->items[i].name);
        text_add(sql, ", ");
        sql_add_literal(sql, options->items[i].value);
    }
    text_add(sql, "]::text[]");
}

/* The replication grammar has no escape strings, and takes a backslash as itself. */
static void add_plain_literal(cl_buffer *command, const char *text)
{
    text_add_char(command, '\'');
    for (; *text != '\0'; text++) {
        if (*text == '\'')
            text_add_char(command, '\'');
        text_add_char(command, *text);
    }
    text_add_char(command, '\'');
}

void plugin_options_as_list(const plugin_options *options, cl_buffer *command)
{
    for (size_t i = 0; i < options->count; i++) {
        text_add(command, i ? ", " : " (");
        sql_add_name(command, options->items[i].name);
        text_add_char(command, ' ');
        add_plain_literal(command, options->items[i].value);
    }
    text_add(command, options->count ? ")" : "");
}
