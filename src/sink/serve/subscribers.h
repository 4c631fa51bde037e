/*
 * Subscribers over HTTP. The server holds one only for a moment, so that it can be killed, and
 * `changelog subscribers` can move one, at any time.
 */
#ifndef SERVE_SUBSCRIBERS_H
#define SERVE_SUBSCRIBERS_H

#include "sink/health.h"
#include "sink/serve/request.h"
#include "sink/subscription.h"

route_handler route_acknowledge;

/*
 * Creates the subscriber if need be, and copies its stored filters into `own->filters`.
 * `page->to` is 0 unless it has been given a page that it has not acknowledged.
 */
changelog_status subscriber_look_up(request *self, subscription *own, sink_page *page, bool *is_new,
                                    changelog_error *error);
/* Both are for one that this request has created. */
changelog_status subscriber_begin_at(request *self, const char *name, uint64_t position,
                                     changelog_error *error);
void subscriber_withdraw(request *self, const char *name);
changelog_status subscriber_note_page(request *self, const char *name, sink_page page,
                                      changelog_error *error);

#endif
