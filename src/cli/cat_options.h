/* The command line of `changelog cat`. */
#ifndef CLI_CAT_OPTIONS_H
#define CLI_CAT_OPTIONS_H

#include "bound.h"
#include "sink/print/printer.h"
#include "subscription.h"

typedef struct cat_options {
    const printer_format *format;
    printer_options print;
    cl_point since;
    cl_point until;
    bool uncommitted;
    filters filters; /* the caller frees them */
    bool follow;
    const char *subscriber;
} cat_options;

extern const char cat_help[];
extern const printer_format table_format;

/* Leaves the sources at argv[optind]. Gives an exit status. */
int cat_options_parse(cat_options *options, int argc, char **argv);

#endif
