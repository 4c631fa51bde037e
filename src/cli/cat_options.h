/* The command line of `changelog cat`. */
#ifndef CLI_CAT_OPTIONS_H
#define CLI_CAT_OPTIONS_H

#include "bound.h"
#include "print/printer.h"

typedef struct cat_options {
    const printer_format *format;
    printer_options print;
    bound since;
    bound until;
    bool uncommitted;
} cat_options;

extern const char cat_help[];

/* Sets the reader's options too, and leaves the sources at argv[optind]. Gives an exit status. */
int cat_options_parse(cat_options *options, changelog_reader *reader, int argc, char **argv);

#endif
