/* Capture's side of a request from resnapshot. Each step survives a kill. */
#ifndef CAPTURE_SERVING_H
#define CAPTURE_SERVING_H

#include "capture/capture.h"
#include "capture/reload/request.h"

/*
 * While no reload is pending: closes the request that is over, and makes the next one pending, if
 * there is one. The tables that it adds to the options are the log's from then on.
 */
changelog_status serving_take(capture *run, request *asked, changelog_error *error);
/* The same at a start, when one may be pending already. */
changelog_status serving_resume(capture *run, request *asked, changelog_error *error);
/* Gives up the pending one, for the reason in `error`. */
changelog_status serving_refuse(capture *run, request *asked, changelog_error *error);

#endif
