/* The plugin's options, as given with -o, as a log stores them, and as the server takes them. */
#ifndef CLI_SERVER_PLUGIN_OPTIONS_H
#define CLI_SERVER_PLUGIN_OPTIONS_H

#include "common/program/text.h"

/* What capture keeps in a log's notes. formats/capture.md describes them. */
#define NOTE_SLOT "slot"
#define NOTE_OPTIONS "options"
#define NOTE_ADDED_TABLES "added-tables"
#define NOTE_TIMELINE "timeline"
#define NOTE_SLOT_START "slot-start"
#define NOTE_SYSTEM "system"
#define NOTE_DATABASE "database"
#define NOTE_NO_SNAPSHOT "no-snapshot"
#define NOTE_REQUEST "request"
#define NOTE_SNAPSHOT "snapshot" /* set while some table has yet to be copied into the log */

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
/* NULL if it is not set. */
const char *plugin_options_get(const plugin_options *options, const char *name);
/* Extends the option `tables`, if that is set. `list` may be NULL. */
void plugin_options_add_tables(plugin_options *options, const char *list);
void plugin_options_free(plugin_options *options);

/* As NOTE_OPTIONS, and back. `note` may be NULL. */
void plugin_options_store(const plugin_options *options, cl_buffer *note);
plugin_options plugin_options_load(const char *note);
/* Those that the log is written with, tables added by resnapshot included. */
plugin_options plugin_options_of_log(const changelog_log *log);

/* Appends the last argument of the SQL functions: VARIADIC ARRAY[name, value, ...]. */
void plugin_options_as_argument(const plugin_options *options, cl_buffer *sql);
/* Appends the list that ends START_REPLICATION. */
void plugin_options_as_list(const plugin_options *options, cl_buffer *command);

#endif
