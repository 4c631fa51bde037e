/* The plugin's options, which capture has to check and apply itself when it reads pgoutput. */
#ifndef PGOUTPUT_OPTIONS_H
#define PGOUTPUT_OPTIONS_H

#include "common/selection.h"
#include "format/writer.h"
#include "server/plugin_options.h"

/* Zeroed can be freed. */
typedef struct stock_options {
    cl_writer_options writer;
    cl_selection selection;
    const cl_entry *publications;
    bool changed_only;
    bool local_only;
    bool messages;
    bool under_roots;
    cl_arena lists;
} stock_options;

changelog_status stock_options_parse(stock_options *options, const plugin_options *given,
                                     changelog_error *error);
/* The same, and it insists on publications. */
changelog_status stock_options_read(stock_options *options, const plugin_options *given,
                                    changelog_error *error);
void stock_options_free(stock_options *options);

/* A new list of what pgoutput itself is to be told, on a server of this version. */
plugin_options stock_options_for_server(const stock_options *options, int version);

#endif
