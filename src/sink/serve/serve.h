/* `changelog serve`: a log's changes over HTTP. formats/openapi.yaml describes the routes. */
#ifndef SERVE_SERVE_H
#define SERVE_SERVE_H

#include "common/error.h"

typedef struct serve_options {
    const char *log;
    const char *listen;
    const char *tokens; /* the file; NULL lets every client read everything */
    const char *tls_cert;
    const char *tls_key;
    bool behind_proxy;
    int64_t max_connections;
    int64_t idle_micros;
} serve_options;

/* Serves until SIGINT or SIGTERM. */
changelog_status serve_run(const serve_options *options, changelog_error *error);

#endif
