/* Capture's own state, which the log stores atomically with its transactions. */
#ifndef CLI_CAPTURE_NOTES_H
#define CLI_CAPTURE_NOTES_H

#include "capture/capture.h"

/* Functions that give false have set run->failure. A note is durable after the next sync. */
const char *note(const capture *run, const char *name);
bool note_set(capture *run, const char *name, const char *value);
bool note_format(capture *run, const char *name, const char *format, ...) CL_PRINTF(3);
bool log_sync(capture *run, uint64_t complete);
bool log_trim(capture *run);

/* Where the stream goes on: the log has all before it, or began there. 0 before there is a slot. */
uint64_t resume_position(const capture *run);

/* The given options with the tables that resnapshot has added. */
plugin_options options_in_force(const capture *run);

#endif
