/* Decides who may ask, and finds the route. */
#ifndef SERVE_ROUTES_H
#define SERVE_ROUTES_H

#include "sink/serve/request.h"

/* Always answers. */
void routes_answer(request *self, const char *method, const char *path, const char *version);

/* Whether a name or an address, without brackets or port, stands for this machine alone. */
bool host_is_loopback(const char *host);

#endif
