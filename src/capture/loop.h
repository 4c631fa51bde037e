/*
 * Capture's poll loop. Whatever may take long is an activity: it does a little at each step and
 * never waits, so that several can share the one thread.
 */
#ifndef CAPTURE_LOOP_H
#define CAPTURE_LOOP_H

#include "server/session.h"

/* What the loop sleeps for, when no activity has anything to do. */
typedef struct wakeup wakeup;

/* Both return CHANGELOG_AGAIN. */
changelog_status wake_on_input(wakeup *wake, const session *db);
changelog_status wake_after(wakeup *wake, int64_t ms);

typedef struct activity {
    /*
     * CHANGELOG_OK after some work, CHANGELOG_AGAIN after telling `wake` what it waits for, and
     * CHANGELOG_END when it is done.
     */
    changelog_status (*step)(void *self, wakeup *wake, changelog_error *error);
    void *self;
} activity;

/*
 * Steps the activities in turn until one of them is done, which gives CHANGELOG_OK, or fails. A
 * signal gives CL_ERROR_STOPPED.
 */
changelog_status loop_run(const activity *activities, size_t count, changelog_error *error);

#endif
