#include "capture/reload/staging.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/program/wait.h"

#define COPY_SUFFIX ".copy1"
#define DRAFT_SUFFIX COPY_SUFFIX "-draft"
#define LARGEST_FRAME ((size_t)1 << 28)

static const char *name_of(staged_copy copy, char name[FOLDER_NAME_SIZE])
{
    snprintf(name, FOLDER_NAME_SIZE, "%016" PRIX64 "-%016" PRIX64 "-%08" PRIX32,
             staged_commit_lsn(copy), (uint64_t)copy.micros, copy.table);
    return name;
}

static bool parse_name(const char *name, staged_copy *copy)
{
    char canonical[FOLDER_NAME_SIZE];
    uint64_t commit_lsn;
    uint64_t micros;
    uint32_t table;

    if (sscanf(name, "%16" SCNx64 "-%16" SCNx64 "-%8" SCNx32, &commit_lsn, &micros, &table) != 3)
        return false;

    bool postponed = commit_lsn % 8 == 1;
    *copy = (staged_copy){commit_lsn - postponed, postponed, (int64_t)micros, table};
    return strcmp(name, name_of(*copy, canonical)) == 0;
}

static changelog_status list_all(const char *log, staging *staged, changelog_error *error)
{
    CL_AUTO(folder_listing) listing = {0};

    staging_free(staged);
    CL_TRY(folder_list(log, COPY_SUFFIX, &listing, error));
    staged->copies = allocated(calloc(listing.count + 1, sizeof(staged_copy)));
    for (size_t i = 0; i < listing.count; i++)
        if (parse_name(folder_listing_name(&listing, i), &staged->copies[staged->count]))
            staged->count++;
    return CHANGELOG_OK;
}

changelog_status staging_list(capture *run, staging *staged, changelog_error *error)
{
    const changelog_writer *writer = run->log.writer;
    uint64_t reached = CL_MAX(changelog_writer_durable(writer), changelog_writer_position(writer));
    char name[FOLDER_NAME_SIZE];
    size_t kept = 0;

    CL_TRY(folder_remove_all(run->path, DRAFT_SUFFIX, error));
    CL_TRY(list_all(run->path, staged, error));
    for (size_t i = 0; i < staged->count; i++) {
        staged_copy copy = staged->copies[i];

        if (staged_commit_lsn(copy) > reached)
            staged->copies[kept++] = copy;
        else
            CL_TRY(file_remove((capture_file){run->path, name_of(copy, name), COPY_SUFFIX}, error));
    }
    staged->count = kept;
    return CHANGELOG_OK;
}

void staging_free(staging *staged)
{
    free(staged->copies);
    *staged = (staging){0};
}

changelog_status staging_clear(capture *run, changelog_error *error)
{
    CL_TRY(folder_remove_all(run->path, COPY_SUFFIX, error));
    return folder_sync(run->path, error);
}

static changelog_status rename_to_copy(capture_file file, const char *name, changelog_error *error)
{
    CL_AUTO(cl_buffer) from = file_path(file);
    CL_AUTO(cl_buffer) to = file_path((capture_file){file.log, name, COPY_SUFFIX});

    return rename(from.text, to.text) == 0 ? CHANGELOG_OK : file_fail(file, "rename", error);
}

changelog_status staging_postpone(capture *run, changelog_error *error)
{
    CL_AUTO(staging) staged = {0};
    uint64_t position = intake_position(&run->log);
    char name[FOLDER_NAME_SIZE];
    char later[FOLDER_NAME_SIZE];

    CL_TRY(list_all(run->path, &staged, error));
    for (size_t i = 0; i < staged.count && staged_commit_lsn(staged.copies[i]) <= position; i++) {
        staged_copy copy = staged.copies[i];
        capture_file file = {run->path, name_of(copy, name), COPY_SUFFIX};

        copy.lsn = position;
        copy.postponed = true;
        CL_TRY(rename_to_copy(file, name_of(copy, later), error));
    }
    return CHANGELOG_OK;
}

static capture_file file_of(const draft *output)
{
    return (capture_file){output->log, output->name, DRAFT_SUFFIX};
}

changelog_status draft_open(draft *output, const char *log, staged_copy copy,
                            changelog_error *error)
{
    output->log = log;
    name_of(copy, output->name);
    return file_create(file_of(output), &output->file, error);
}

changelog_status draft_write(draft *output, cl_span frame, changelog_error *error)
{
    uint32_t length = htonl((uint32_t)frame.size);

    if (fwrite(&length, sizeof(length), 1, output->file) != 1)
        return file_fail(file_of(output), "write", error);
    if (frame.size == 0)
        return CHANGELOG_OK;
    if (fwrite(frame.data, frame.size, 1, output->file) != 1)
        return file_fail(file_of(output), "write", error);
    return CHANGELOG_OK;
}

/* A frame of length 0 ends the file. */
changelog_status draft_finish(draft *output, changelog_error *error)
{
    CL_TRY(draft_write(output, cl_span_of(""), error));
    if (fflush(output->file) != 0)
        return file_fail(file_of(output), "write", error);
    if (fdatasync(fileno(output->file)) != 0)
        return file_fail(file_of(output), "sync", error);
    return rename_to_copy(file_of(output), output->name, error);
}

void draft_close(draft *output)
{
    changelog_error ignored;

    if (output->file == NULL)
        return;
    fclose(output->file);
    output->file = NULL;
    file_remove(file_of(output), &ignored);
}

static changelog_status append_frames(capture *run, FILE *file, changelog_error *error)
{
    CL_AUTO(cl_buffer) frame = {0};
    uint32_t length;

    while (fread(&length, sizeof(length), 1, file) == 1) {
        size_t size = ntohl(length);

        if (size == 0)
            return CHANGELOG_OK;
        if (size > LARGEST_FRAME)
            break;
        if (fread(text_reserve(&frame, size), 1, size, file) != size)
            break;
        CL_TRY(intake_append(&run->log, (cl_span){frame.data, size}, error));
        CL_TRY(stop_check(error));
    }
    return CHANGELOG_ERROR_DAMAGED;
}

changelog_status staging_append(capture *run, staged_copy copy, changelog_error *error)
{
    char name[FOLDER_NAME_SIZE];
    capture_file staged = {run->path, name_of(copy, name), COPY_SUFFIX};
    CL_AUTO(cl_buffer) path = file_path(staged);
    FILE *file = fopen(path.text, "re");

    if (file == NULL)
        return file_fail(staged, "open", error);

    changelog_status status = append_frames(run, file, error);
    fclose(file);
    if (status != CHANGELOG_ERROR_DAMAGED && status != CHANGELOG_ERROR_FOREIGN)
        return status;
    CL_TRY(file_remove(staged, error));
    return cl_fail(error, CL_ERROR_REFUSED, "Run the same command again to make a new copy.",
                   "the copy of a table in \"%s\" was damaged", path.text);
}
