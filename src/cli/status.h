/* The three forms in which `changelog status` prints what it has found. */
#ifndef CLI_STATUS_H
#define CLI_STATUS_H

#include "capture/admin/status.h"

typedef void status_printer(const status_report *status);

status_printer status_print_text;
status_printer status_print_json;
status_printer status_print_prometheus;

#endif
