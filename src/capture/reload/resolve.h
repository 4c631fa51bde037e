/* From the names that resnapshot is given to a request. */
#ifndef CAPTURE_RESOLVE_H
#define CAPTURE_RESOLVE_H

#include "capture/reload/request.h"
#include "capture/source.h"

/*
 * `names` ends in NULL, and none stands for all. `options` are the channel's, and get the tables
 * that they lack. It fails for a table that the log could not hold, even if it were added.
 */
changelog_status resolve_tables(channel *from, plugin_options *options, char *const *names,
                                request *asked, changelog_error *error);

#endif
