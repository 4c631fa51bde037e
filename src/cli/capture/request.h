/* How resnapshot asks capture to reload tables, and hears the answer: through files in the log. */
#ifndef CLI_CAPTURE_REQUEST_H
#define CLI_CAPTURE_REQUEST_H

#include "capture/folder.h"

/* All zeros is an empty request. */
typedef struct request {
    uint32_t *tables;
    size_t count;
    cl_buffer added; /* the entries that the option `tables` lacks for them */
} request;

void request_add(request *wish, uint32_t table);
bool request_has(const request *wish, uint32_t table);
void request_free(request *wish);

/* For resnapshot. */
bool request_send(const char *log, request *wish, char name[FOLDER_NAME_SIZE], problem *failure);
bool request_is_waiting(const char *log, const char *name);
/* Once it no longer waits: false, with capture's reason, if it failed. */
bool request_succeeded(const char *log, const char *name, problem *failure);

/* For capture. `name` becomes that of the oldest request, or "". */
bool request_find(const char *log, char name[FOLDER_NAME_SIZE], problem *failure);
bool request_read(const char *log, const char *name, request *wish, problem *failure);
/* Stores why it failed, for whoever waits. */
bool request_refuse(const char *log, const char *name, const changelog_error *reason,
                    problem *failure);
bool request_remove(const char *log, const char *name, problem *failure);

#endif
