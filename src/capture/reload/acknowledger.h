/*
 * Keeps commits going while capture is the synchronous standby that they need, and a reload holds
 * its stream back. Otherwise they would wait for the copy, and the copy's snapshot for them.
 *
 * A child process reads a temporary copy of the slot, syncs the frames to a file, and confirms
 * them. The slot itself stays put, so the log gets the same transactions later.
 */
#ifndef CAPTURE_ACKNOWLEDGER_H
#define CAPTURE_ACKNOWLEDGER_H

#include "capture/capture.h"

/* Starts one if commits need it and none is running. `control` is an idle connection. */
changelog_status acknowledger_start(capture *run, session *control, changelog_error *error);
/* How far it has confirmed; 0 if none is running. */
uint64_t acknowledger_position(const capture *run);
/* Does nothing if none is running. The file stays, since the log may lack what it holds. */
void acknowledger_stop(capture *run);
/* Stops it and removes the file, also an earlier run's, once the stream has caught up. */
void acknowledger_retire(capture *run);

#endif
