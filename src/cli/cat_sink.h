/* The sink of `changelog cat`, which prints changes on standard output. */
#ifndef CLI_CAT_SINK_H
#define CLI_CAT_SINK_H

#include "sink/print/printer.h"
#include "sink/sink.h"

/* Set the first three fields, and leave the others zero. */
typedef struct cat_sink {
    sink base;
    const printer_format *format;
    printer_options options;

    printer *print;
    bool script_on_pipe; /* a subscriber's SQL goes to a program that may refuse it */
} cat_sink;

extern const sink_type cat_sink_type;
extern const printer_format table_format;

#endif
