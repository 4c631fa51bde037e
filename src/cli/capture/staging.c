#include "capture/staging.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdlib.h>

#include "capture/notes.h"
#include "common/program/wait.h"

#define COPY_SUFFIX ".copy1"
#define LARGEST_FRAME ((size_t)1 << 28)

static const char *name_of(staged_copy copy, char name[FOLDER_NAME_SIZE])
{
    snprintf(name, FOLDER_NAME_SIZE, "%016" PRIX64 "-%016" PRIX64 "-%08" PRIX32, copy.lsn,
             (uint64_t)copy.micros, copy.table);
    return name;
}

static bool parse_name(const char *name, staged_copy *copy)
{
    char canonical[FOLDER_NAME_SIZE];
    uint64_t micros = 0;

    *copy = (staged_copy){0};
    if (sscanf(name, "%16" SCNx64 "-%16" SCNx64 "-%8" SCNx32, &copy->lsn, &micros, &copy->table) !=
        3)
        return false;
    copy->micros = (int64_t)micros;
    return strcmp(name, name_of(*copy, canonical)) == 0;
}

bool staging_list(capture *run, staging *staged)
{
    folder_listing listing = {0};
    bool listed = folder_remove_all(run->log, COPY_SUFFIX DRAFT_SUFFIX, &run->failure) &&
                  folder_list(run->log, COPY_SUFFIX, &listing, &run->failure);

    *staged = (staging){allocated(calloc(listing.count + 1, sizeof(staged_copy))), 0};
    for (size_t i = 0; listed && i < listing.count; i++) {
        staged_copy copy;

        if (!parse_name(listing.names[i], &copy))
            continue;
        if (copy.lsn > changelog_writer_durable(run->writer) &&
            copy.lsn > changelog_writer_position(run->writer))
            staged->copies[staged->count++] = copy;
        else
            listed = folder_remove(run->log, listing.names[i], COPY_SUFFIX, &run->failure);
    }
    free(listing.names);
    return listed;
}

static bool postpone(capture *run, const char *name, staged_copy copy)
{
    char later[FOLDER_NAME_SIZE];
    cl_buffer from = {0};
    cl_buffer to = {0};

    copy.lsn = resume_position(run) + 1;
    bool renamed = rename(folder_path(&from, run->log, name, COPY_SUFFIX),
                          folder_path(&to, run->log, name_of(copy, later), COPY_SUFFIX)) == 0 ||
                   problem_from_file(&run->failure, "rename", from.text);
    cl_buffer_free(&from);
    cl_buffer_free(&to);
    return renamed;
}

bool staging_postpone(capture *run)
{
    folder_listing listing;
    bool fine = folder_list(run->log, COPY_SUFFIX, &listing, &run->failure);

    for (size_t i = 0; fine && i < listing.count; i++) {
        staged_copy copy;

        if (parse_name(listing.names[i], &copy) && copy.lsn <= resume_position(run))
            fine = postpone(run, listing.names[i], copy);
    }
    free(listing.names);
    return fine;
}

bool staging_clear(capture *run)
{
    return folder_remove_all(run->log, COPY_SUFFIX, &run->failure) &&
           folder_sync(run->log, &run->failure);
}

bool staging_open(capture *run, staged_copy copy, draft *output)
{
    char name[FOLDER_NAME_SIZE];

    return draft_open(output, run->log, name_of(copy, name), COPY_SUFFIX, &run->failure);
}

bool staging_write(capture *run, draft *output, const char *frame, size_t size)
{
    uint32_t length = htonl((uint32_t)size);

    return draft_write(output, &length, sizeof(length), &run->failure) &&
           (size == 0 || draft_write(output, frame, size, &run->failure));
}

/* The length 0 ends the file. */
bool staging_finish(capture *run, draft *output)
{
    return staging_write(run, output, NULL, 0) && draft_finish(output, &run->failure);
}

static bool read_frame(FILE *file, cl_buffer *frame)
{
    uint32_t length;

    frame->size = 0;
    if (fread(&length, sizeof(length), 1, file) != 1 || ntohl(length) > LARGEST_FRAME)
        return false;
    frame->size = fread(text_reserve(frame, ntohl(length)), 1, ntohl(length), file);
    return frame->size == ntohl(length);
}

static changelog_status append_frames(capture *run, FILE *file)
{
    changelog_status status = CHANGELOG_OK;
    cl_buffer frame = {0};

    while (status == CHANGELOG_OK && !stop_requested()) {
        if (!read_frame(file, &frame))
            status = CHANGELOG_ERROR_DAMAGED;
        else if (frame.size == 0)
            status = CHANGELOG_END;
        else
            status =
                changelog_writer_append(run->writer, frame.text, frame.size, &run->failure.error);
    }
    cl_buffer_free(&frame);
    return status;
}

static bool append_file(capture *run, const char *path)
{
    FILE *file = fopen(path, "re");

    if (file == NULL)
        return problem_from_file(&run->failure, "open", path);

    changelog_status status = append_frames(run, file);
    fclose(file);
    if (status == CHANGELOG_OK)
        return problem_set(&run->failure, "stopped by a signal");
    if (status != CHANGELOG_ERROR_DAMAGED && status != CHANGELOG_ERROR_FOREIGN)
        return problem_check(&run->failure, status);
    remove(path);
    problem_set(&run->failure, "the copy of a table in \"%s\" was damaged", path);
    return problem_hint(&run->failure, "Run the same command again to make a new copy.");
}

bool staging_append(capture *run, staged_copy copy)
{
    char name[FOLDER_NAME_SIZE];
    cl_buffer path = {0};
    bool appended =
        append_file(run, folder_path(&path, run->log, name_of(copy, name), COPY_SUFFIX));

    cl_buffer_free(&path);
    return appended;
}
