/* GET /v1/changes. */
#ifndef SERVE_CHANGES_H
#define SERVE_CHANGES_H

#include "sink/serve/request.h"

route_handler route_changes;
/* Accepts a request without one. */
void stream_close(request *self);

#endif
