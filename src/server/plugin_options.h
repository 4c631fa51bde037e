/* The plugin's options, as given with -o, as a log stores them, and as the server takes them. */
#ifndef SERVER_PLUGIN_OPTIONS_H
#define SERVER_PLUGIN_OPTIONS_H

#include "common/program/text.h"

typedef struct plugin_option {
    char *name;
    char *value;
} plugin_option;

/* All zeros is an empty list. */
typedef struct plugin_options {
    plugin_option *items;
    size_t count;
} plugin_options;

/* Takes NAME=VALUE, or NAME for NAME=on. */
void plugin_options_add(plugin_options *options, const char *assignment);
/* Adds it, or replaces its value. `name` is in lower case. */
void plugin_options_set(plugin_options *options, const char *name, const char *value);
/* NULL if it is not set. */
const char *plugin_options_get(const plugin_options *options, const char *name);
/* For a switch that is on by default. It is for the plugin to refuse a bad value. */
bool plugin_options_is_on(const plugin_options *options, const char *name);
/* Extends the option `tables`, if that is set. `list` may be NULL. */
void plugin_options_add_tables(plugin_options *options, const char *list);
plugin_options plugin_options_copy(const plugin_options *options);
void plugin_options_free(plugin_options *options);

/* Each gives a new buffer, with a NUL after its text. This is the form that a log stores. */
cl_buffer plugin_options_store(const plugin_options *options);
/* The last argument of the SQL functions: VARIADIC ARRAY[name, value, ...]. */
cl_buffer plugin_options_as_argument(const plugin_options *options);
/* The list that ends START_REPLICATION. */
cl_buffer plugin_options_as_list(const plugin_options *options);

/* `stored` may be NULL. */
plugin_options plugin_options_load(const char *stored);

#endif
