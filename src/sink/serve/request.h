/* One request, from its parameters to its answer and its line in the server's log. */
#ifndef SERVE_REQUEST_H
#define SERVE_REQUEST_H

#include <microhttpd.h>

#include "common/program/options.h"
#include "sink/serve/site.h"

typedef struct request {
    site *site;
    struct MHD_Connection *connection;
    char client[64];
    const char *route; /* as the server's log shows it */
    char *subscriber;  /* the one that the path names */
    grant access;
    size_t body_size;

    unsigned status;  /* of the answer, once it is known */
    cl_buffer detail; /* for the server's log */
    struct stream *stream;
} request;

/* A route fails without answering. It sets `status` if the error's code does not imply it. */
typedef changelog_status route_handler(request *self, changelog_error *error);

/* Reads the query by a table of options. A parameter that is not in it is an error. */
changelog_status request_parameters(request *self, const option_spec *table, cl_arena *arena,
                                    changelog_error *error);
const char *request_header(const request *self, const char *name);
/* Whether the client has closed the connection. */
bool request_is_abandoned(const request *self);
/* While the server itself is working or waiting, the connection is not idle. */
void request_set_busy(const request *self, bool is_busy);

changelog_status request_deny(request *self, unsigned status, changelog_error *error,
                              const char *hint, const char *format, ...) CL_PRINTF(5);
changelog_status request_require_subscriber(request *self, const char *name,
                                            changelog_error *error);

/* Takes over `response`. */
void request_answer(request *self, unsigned status, const char *type,
                    struct MHD_Response *response);
struct MHD_Response *response_of(const cl_buffer *body);
void request_answer_error(request *self, const changelog_error *error);

/* Writes its line into the server's log. */
void request_report(const request *self, bool is_whole);

#endif
