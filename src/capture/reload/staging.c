#include "capture/reload/staging.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/program/wait.h"
#include "lib/decoder.h"
#include "lib/unpacker.h"

#define COPY_SUFFIX ".copy1"
#define DRAFT_SUFFIX COPY_SUFFIX "-draft"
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
    uint64_t lsn;
    uint64_t micros;
    uint32_t table;

    if (sscanf(name, "%16" SCNx64 "-%16" SCNx64 "-%8" SCNx32, &lsn, &micros, &table) != 3)
        return false;

    *copy = (staged_copy){lsn, (int64_t)micros, table};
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

changelog_status staging_remove(capture *run, staged_copy copy, changelog_error *error)
{
    char name[FOLDER_NAME_SIZE];

    return file_remove((capture_file){run->path, name_of(copy, name), COPY_SUFFIX}, error);
}

/* Without the note, the log is from a release that committed each copy at its own position. */
static bool is_taken(const capture *run, staged_copy copy)
{
    const changelog_writer *writer = run->log.writer;
    char name[FOLDER_NAME_SIZE];

    if (run->log.state.taken[0] != '\0')
        return strcmp(name_of(copy, name), run->log.state.taken) <= 0;
    return copy.lsn <= CL_MAX(changelog_writer_durable(writer), changelog_writer_position(writer));
}

changelog_status staging_list(capture *run, staging *staged, changelog_error *error)
{
    size_t kept = 0;

    CL_TRY(list_all(run->path, staged, error));
    for (size_t i = 0; i < staged->count; i++) {
        if (is_taken(run, staged->copies[i]))
            CL_TRY(staging_remove(run, staged->copies[i], error));
        else
            staged->copies[kept++] = staged->copies[i];
    }
    staged->count = kept;
    if (run->log.state.taken[0] == '\0')
        TEXT_COPY(run->log.state.taken, "0");
    return CHANGELOG_OK;
}

void staging_mark_taken(capture *run, staged_copy last)
{
    name_of(last, run->log.state.taken);
}

void staging_free(staging *staged)
{
    free(staged->copies);
    *staged = (staging){0};
}

changelog_status staging_remove_drafts(capture *run, changelog_error *error)
{
    return folder_remove_all(run->path, DRAFT_SUFFIX, error);
}

changelog_status staging_clear(capture *run, changelog_error *error)
{
    CL_TRY(folder_remove_all(run->path, COPY_SUFFIX, error));
    TEXT_COPY(run->log.state.taken, "0");
    return folder_sync(run->path, error);
}

static changelog_status rename_to_copy(capture_file file, const char *name, changelog_error *error)
{
    CL_AUTO(cl_buffer) from = file_path(file);
    CL_AUTO(cl_buffer) to = file_path((capture_file){file.log, name, COPY_SUFFIX});

    return rename(from.text, to.text) == 0 ? CHANGELOG_OK : file_fail(file, "rename", error);
}

static capture_file file_of(const draft *output)
{
    return (capture_file){output->log, output->name, DRAFT_SUFFIX};
}

changelog_status draft_open(draft *output, const char *log, staged_copy copy,
                            const visibility *view, changelog_error *error)
{
    CL_AUTO(cl_buffer) text = visibility_text(view);

    output->log = log;
    name_of(copy, output->name);
    CL_TRY(file_create(file_of(output), &output->file, error));
    return draft_write(output, cl_buffer_span(&text), error);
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

/* CHANGELOG_END after the last record. */
static changelog_status read_record(FILE *file, cl_buffer *record)
{
    uint32_t length;

    record->size = 0;
    if (fread(&length, sizeof(length), 1, file) != 1 || ntohl(length) > LARGEST_FRAME)
        return CHANGELOG_ERROR_DAMAGED;
    if (length == 0)
        return CHANGELOG_END;
    record->size = fread(text_reserve(record, ntohl(length)), 1, ntohl(length), file);
    return record->size == ntohl(length) ? CHANGELOG_OK : CHANGELOG_ERROR_DAMAGED;
}

static bool is_visibility(const cl_buffer *record)
{
    return record->size > 0 && record->text[0] == 'v';
}

static changelog_status append_frames(capture *run, FILE *file, changelog_error *error)
{
    CL_AUTO(cl_buffer) frame = {0};
    changelog_status status;

    while ((status = read_record(file, &frame)) == CHANGELOG_OK) {
        if (!is_visibility(&frame))
            CL_TRY(intake_append(&run->log, cl_buffer_span(&frame), error));
        CL_TRY(stop_check(error));
    }
    return CL_MIN(status, CHANGELOG_OK);
}

changelog_status draft_append(capture *run, draft *output, changelog_error *error)
{
    AUTO_FILE *file = NULL;

    CL_TRY(draft_write(output, cl_span_of(""), error));
    if (fflush(output->file) != 0)
        return file_fail(file_of(output), "write", error);
    CL_TRY(file_open(file_of(output), &file, error));

    changelog_status status = append_frames(run, file, error);
    return status == CHANGELOG_ERROR_DAMAGED ? file_fail(file_of(output), "read", error) : status;
}

changelog_status staging_visibility(capture *run, staged_copy copy, visibility *view,
                                    changelog_error *error)
{
    char name[FOLDER_NAME_SIZE];
    CL_AUTO(cl_buffer) record = {0};
    AUTO_FILE *file = NULL;

    CL_TRY(file_open((capture_file){run->path, name_of(copy, name), COPY_SUFFIX}, &file, error));
    if (read_record(file, &record) != CHANGELOG_OK || !is_visibility(&record) ||
        !visibility_parse(view, text_string(&record)))
        *view = (visibility){.through = copy.lsn};
    return CHANGELOG_OK;
}

/* A copy begins with its truncate, in a frame of its own. */
changelog_status staging_description(capture *run, staged_copy copy, const changelog_table **shape,
                                     changelog_error *error)
{
    char name[FOLDER_NAME_SIZE];
    CL_AUTO(cl_buffer) record = {0};
    CL_AUTO(cl_unpacker) unpacker = {.max_row_size = LARGEST_FRAME};
    CL_AUTO(cl_decoder) decoder = {0};
    AUTO_FILE *file = NULL;
    changelog_status status = CHANGELOG_AGAIN;
    cl_unpacked frame;

    *shape = NULL;
    CL_TRY(file_open((capture_file){run->path, name_of(copy, name), COPY_SUFFIX}, &file, error));
    while (status == CHANGELOG_AGAIN && read_record(file, &record) == CHANGELOG_OK) {
        if (is_visibility(&record))
            continue;
        CL_TRY(cl_input_feed(&unpacker.input, cl_buffer_span(&record), error));
        status = cl_unpacker_next(&unpacker, &frame, NULL);
    }
    if (status == CHANGELOG_OK &&
        cl_decoder_load(&decoder, &frame.part, false, &unpacker.input, NULL) == CHANGELOG_OK &&
        decoder.batch_count > 0)
        *shape = changelog_table_retain(decoder.batches[0]->table);
    return CHANGELOG_OK;
}

changelog_status staging_append(capture *run, staged_copy copy, changelog_error *error)
{
    char name[FOLDER_NAME_SIZE];
    capture_file staged = {run->path, name_of(copy, name), COPY_SUFFIX};
    CL_AUTO(cl_buffer) path = file_path(staged);
    AUTO_FILE *file = NULL;

    CL_TRY(file_open(staged, &file, error));

    changelog_status status = append_frames(run, file, error);
    if (status != CHANGELOG_ERROR_DAMAGED && status != CHANGELOG_ERROR_FOREIGN)
        return status;
    CL_TRY(file_remove(staged, error));
    return cl_fail(error, CL_ERROR_REFUSED, "Run the same command again to make a new copy.",
                   "the copy of a table in \"%s\" was damaged", path.text);
}
