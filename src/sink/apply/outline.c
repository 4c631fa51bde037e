#include "sink/apply/outline.h"

#include "common/program/wait.h"
#include "lib/log/folder.h"

enum { PATIENCE_MS = 10000, POLL_MS = 20 };

/* Capture replaces a file whole, so a new one has another inode or time. */
static changelog_status refresh(const cl_folder *log, const char *name, outline_file *file,
                                changelog_error *error)
{
    CL_AUTO(cl_buffer) bytes = {0};
    struct stat now = {0};

    fstatat(log->fd, name, &now, 0);
    if (now.st_ino == file->seen.st_ino && now.st_size == file->seen.st_size &&
        now.st_mtim.tv_sec == file->seen.st_mtim.tv_sec &&
        now.st_mtim.tv_nsec == file->seen.st_mtim.tv_nsec)
        return CHANGELOG_OK;
    if (cl_folder_read(log, name, &bytes, error) < CHANGELOG_OK)
        return error->code;
    if (!definitions_load(&file->records, cl_buffer_span(&bytes)))
        return cl_fail(error, CHANGELOG_ERROR_DAMAGED, "Capture writes it anew when it starts.",
                       "\"%s/%s\" is damaged", log->path, name);
    file->seen = now;
    file->readings++;
    return CHANGELOG_OK;
}

const char *outline_source(const outline_file *file)
{
    const definition *head = definitions_find(&file->records, 0);

    return head ? head->text : "";
}

/* The position is read first, so that the types are at least as new. */
changelog_status outline_refresh(outline *known, changelog_error *error)
{
    __attribute__((cleanup(cl_folder_close))) cl_folder log = {0};

    CL_TRY(cl_folder_open(&log, known->log, error));
    if (!known->keeps_tables)
        CL_TRY(refresh(&log, "capture/tables" TABLES_SUFFIX, &known->tables, error));

    const definition *position = definitions_find(&known->tables.records, 0);
    known->covered = position ? (uint64_t)position->number : 0;
    CL_TRY(refresh(&log, "capture/tables" TYPES_SUFFIX, &known->types, error));
    return refresh(&log, "capture/tables" SEQUENCES_SUFFIX, &known->sequences, error);
}

static changelog_status ask_log(const outline *known, changelog_log_figure field, int64_t *answer,
                                changelog_error *error)
{
    changelog_log *log;

    CL_TRY(changelog_log_open(known->log, &log, error));
    *answer = changelog_log_get(log, field);
    changelog_log_close(log);
    return CHANGELOG_OK;
}

changelog_status outline_await(outline *known, uint64_t position, changelog_error *error)
{
    int64_t deadline = clock_ms() + PATIENCE_MS;

    while (known->covered < position) {
        int64_t has_writer;

        known->keeps_tables = false;
        CL_TRY(ask_log(known, CHANGELOG_LOG_HAS_WRITER, &has_writer, error));
        CL_TRY(outline_refresh(known, error));
        if (known->covered >= position || !has_writer || clock_ms() >= deadline)
            break;
        wait_for(NULL, 0, POLL_MS);
        CL_TRY(stop_check(error));
    }
    return CHANGELOG_OK;
}

/* The answer is kept, or an attempt that begins again for its sake would chase the log's end. */
changelog_status outline_await_repairs(outline *known, uint64_t position, uint64_t *end,
                                       changelog_error *error)
{
    int64_t last;

    if (position > known->repairs_cover) {
        CL_TRY(outline_await(known, position, error));
        CL_TRY(ask_log(known, CHANGELOG_LOG_LAST_LSN, &last, error));
        known->repairs_cover = known->covered;
        known->repairs_end = (uint64_t)last;
    }
    *end = CL_MAX(*end, known->repairs_end);
    return CHANGELOG_OK;
}

void outline_free(outline *known)
{
    definitions_free(&known->tables.records);
    definitions_free(&known->types.records);
    definitions_free(&known->sequences.records);
    definitions_free(&known->passed_on);
}
