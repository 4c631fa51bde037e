#include "capture/reload.h"

#include <stdlib.h>

#include "capture/acknowledger.h"
#include "capture/copy.h"
#include "capture/meanwhile.h"
#include "capture/notes.h"
#include "common/program/wait.h"
#include "report.h"
#include "server/query.h"

#define PENDING "pending"
#define COPIED "copied " /* and the number of staged files */

/* The stream waits while a request is tried again, so it gets only so many chances. */
enum { TRIES_PER_REQUEST = 5 };

bool reload_all(capture *run, bool wanted)
{
    return staging_clear(run) && note_set(run, NOTE_REQUEST, NULL) &&
           note_set(run, NOTE_SNAPSHOT, wanted ? PENDING : NULL) &&
           note_set(run, NOTE_NO_SNAPSHOT, wanted ? NULL : "yes");
}

bool reload_is_requested(capture *run, bool *requested)
{
    char name[FOLDER_NAME_SIZE] = "";
    bool looked = note(run, NOTE_SNAPSHOT) != NULL || request_find(run->log, name, &run->failure);

    *requested = name[0] != '\0';
    return looked;
}

/* The request's file goes only after the log has recorded its end, and before it forgets it. */
static bool tidy(capture *run)
{
    const char *name = note(run, NOTE_REQUEST);

    if (note(run, NOTE_SNAPSHOT) != NULL || name == NULL)
        return true;
    run->request_failures = run->outdated_copies = 0;
    return request_remove(run->log, name, &run->failure) && note_set(run, NOTE_REQUEST, NULL);
}

static bool take_request(capture *run)
{
    char name[FOLDER_NAME_SIZE];

    if (note(run, NOTE_SNAPSHOT) != NULL)
        return true;
    return request_find(run->log, name, &run->failure) &&
           (name[0] == '\0' || (staging_clear(run) && note_set(run, NOTE_REQUEST, name) &&
                                note_set(run, NOTE_SNAPSHOT, PENDING) && log_sync(run, 0)));
}

static bool refuse_request(capture *run)
{
    changelog_error reason = run->failure.error;

    notice_warning("a resnapshot failed: %s", reason.message);
    return staging_clear(run) &&
           request_refuse(run->log, note(run, NOTE_REQUEST), &reason, &run->failure) &&
           note_set(run, NOTE_SNAPSHOT, NULL) && log_sync(run, 0) && tidy(run);
}

static bool note_added(capture *run, const char *added)
{
    const char *earlier = note(run, NOTE_ADDED_TABLES);

    return *added == '\0' || note_format(run, NOTE_ADDED_TABLES, "%s%s%s", earlier ? earlier : "",
                                         earlier ? ", " : "", added);
}

static bool note_copied(capture *run, size_t files)
{
    return files > 0 ? note_format(run, NOTE_SNAPSHOT, COPIED "%zu", files)
                     : note_set(run, NOTE_SNAPSHOT, NULL);
}

static bool list_again(capture *run, staging *staged)
{
    free(staged->copies);
    return staging_list(run, staged);
}

static bool end_copying(capture *run, staging *staged)
{
    return folder_sync(run->log, &run->failure) && list_again(run, staged) &&
           note_copied(run, staged->count) && log_sync(run, 0);
}

/* A request that cannot be met is its sender's problem, and must not stop the other tables. */
static bool copy_requested(capture *run, PGconn *control, const source *server, staging *staged)
{
    /* A second try does without the stream, which may be what it lacked a connection for. */
    bool follows =
        !run->once && !server->standby && staged->count == 0 && run->request_failures == 0;
    request wish = {0};
    bool going_on;

    if (request_read(run->log, note(run, NOTE_REQUEST), &wish, &run->failure) &&
        acknowledger_start(run, control) &&
        (follows ? copy_while_following(run, control, &wish) : copy_tables(run, &wish)))
        going_on = note_added(run, text_string(&wish.added)) && end_copying(run, staged);
    else if (stop_requested() ||
             (run->failure.transient && ++run->request_failures < TRIES_PER_REQUEST))
        going_on = false;
    else
        going_on = refuse_request(run) && list_again(run, staged);
    request_free(&wish);
    return going_on;
}

/* If someone has removed a staged file, its table must not go missing from the log. */
static bool needs_copying(const capture *run, const staging *staged)
{
    const char *state = note(run, NOTE_SNAPSHOT);

    return state != NULL && (strncmp(state, COPIED, strlen(COPIED)) != 0 ||
                             strtoull(state + strlen(COPIED), NULL, 10) != staged->count);
}

bool reload_stage(capture *run, PGconn *control, const source *server, staging *staged)
{
    *staged = (staging){0};
    if (!tidy(run) || !take_request(run) || !staging_list(run, staged))
        return false;
    if (!needs_copying(run, staged))
        return true;
    if (note(run, NOTE_REQUEST) != NULL)
        return copy_requested(run, control, server, staged);
    if (note(run, NOTE_SLOT_START) != NULL && !acknowledger_start(run, control))
        return false;
    return copy_tables(run, NULL) && end_copying(run, staged);
}

bool reload_commit(capture *run, const source *server, const staging *staged)
{
    staged_copy first = staged->copies[0];
    changelog_error *error = &run->failure.error;
    staging rest = {0};
    size_t count = 0;

    if (!problem_check(&run->failure,
                       changelog_writer_start(run->writer, server->system, server->database,
                                              run->slot, server->version, server->encoding, error)))
        return false;
    for (; count < staged->count && staged->copies[count].lsn == first.lsn; count++)
        if (!staging_append(run, staged->copies[count]))
            return false;

    bool committed =
        problem_check(&run->failure,
                      changelog_writer_commit(run->writer, first.lsn, first.micros, error)) &&
        note_copied(run, staged->count - count) && log_sync(run, without_postponement(first.lsn)) &&
        staging_list(run, &rest) && tidy(run);
    free(rest.copies);
    if (committed)
        retry_progressed(&run->tries);
    return committed;
}
