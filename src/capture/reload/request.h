/* How resnapshot asks capture to reload tables, and hears the answer: through files in the log. */
#ifndef CAPTURE_REQUEST_H
#define CAPTURE_REQUEST_H

#include "capture/folder.h"
#include "common/program/id_list.h"

/* All zeros is an empty request. */
typedef struct request {
    id_list tables;
    cl_buffer added; /* the entries that the option `tables` lacks for them */
} request;

void request_free(request *asked);

/* For resnapshot. */
changelog_status request_send(const char *log, request *asked, char name[FOLDER_NAME_SIZE],
                              changelog_error *error);
bool request_is_waiting(const char *log, const char *name);
/* Once it no longer waits: fails with capture's reason, if capture refused it. */
changelog_status request_outcome(const char *log, const char *name, changelog_error *error);

/* For capture. `name` becomes that of the oldest request, or "". */
changelog_status request_find(const char *log, char name[FOLDER_NAME_SIZE], changelog_error *error);
changelog_status request_read(const char *log, const char *name, request *asked,
                              changelog_error *error);
/* Stores why it failed, for whoever waits. */
changelog_status request_refuse(const char *log, const char *name, const changelog_error *reason,
                                changelog_error *error);
changelog_status request_remove(const char *log, const char *name, changelog_error *error);

#endif
