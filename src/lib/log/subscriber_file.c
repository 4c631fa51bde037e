#include "lib/log/subscriber_file.h"

#include "lib/log/record.h"

#include <stdio.h>
#include <stdlib.h>

#define POSITION_SUFFIX ".position"
#define LOCK_SUFFIX ".lock"

bool cl_subscriber_name_is_valid(cl_span name)
{
    for (size_t i = 0; i < name.size; i++) {
        uint8_t byte = name.data[i];
        uint8_t lower = byte | 0x20;

        if (!(lower >= 'a' && lower <= 'z') && !(byte >= '0' && byte <= '9') && byte != '_' &&
            (i == 0 || (byte != '-' && byte != '.')))
            return false;
    }
    return name.size > 0 && name.size <= CL_LONGEST_SUBSCRIBER_NAME;
}

static cl_file_name file_of(const cl_subscriber_file *stored, const char *suffix)
{
    cl_file_name file;

    (void)snprintf(file.text, sizeof(file.text), "%s%s", stored->name, suffix);
    return file;
}

cl_file_name cl_position_file_of(const cl_subscriber_file *stored)
{
    return file_of(stored, POSITION_SUFFIX);
}

cl_file_name cl_lock_file_of(const cl_subscriber_file *stored)
{
    return file_of(stored, LOCK_SUFFIX);
}

static cl_cursor open_record(cl_span file, cl_arena *arena)
{
    cl_cursor first = cl_record_open(file, "subscriber", 2, arena);
    cl_cursor second;

    if (first.fault != CL_FAULT_MALFORMED || file.size == 0)
        return first;
    second =
        cl_record_open((cl_span){file.data + file.size / 2, file.size / 2}, "subscriber", 2, arena);
    return second.fault ? first : second;
}

changelog_status cl_subscriber_file_read(const cl_folder *folder, cl_subscriber_file *stored,
                                         changelog_error *error)
{
    cl_file_name file = cl_position_file_of(stored);
    cl_buffer bytes = {0};
    cl_arena arena = {0};
    changelog_status status = cl_folder_read(folder, file.text, &bytes, error);

    if (status == CHANGELOG_OK) {
        cl_cursor in = open_record(cl_buffer_span(&bytes), &arena);

        stored->position = cl_read_uint(&in, UINT64_MAX);
        cl_pairs_read(&in, &arena, &stored->filters);
        status = cl_record_check(&in, folder, file.text,
                                 "Give the subscriber a position with changelog subscribers move "
                                 "and set its filters again, or remove it.",
                                 error);
    }
    stored->damaged = status == CHANGELOG_ERROR_DAMAGED;
    if (status != CHANGELOG_OK) {
        stored->position = 0;
        cl_pairs_free(&stored->filters);
    }
    cl_buffer_free(&bytes);
    cl_arena_free(&arena);
    return status;
}

changelog_status cl_subscriber_file_write(const cl_folder *folder, const cl_subscriber_file *stored,
                                          changelog_error *error)
{
    cl_buffer out = {0};
    changelog_status status;

    cl_record_begin(&out, "subscriber", 2);
    cl_pack_uint(&out, stored->position);
    cl_pairs_write(&out, &stored->filters);
    /* On a full disk, only a subscriber that moves on lets retention make room. */
    status = cl_record_store(&out, folder, cl_position_file_of(stored).text, true, error);
    cl_buffer_free(&out);
    return status;
}

/* A listing may miss a file that is being replaced, so the lock files count too. */
static changelog_status add_name(const cl_folder *folder, const char *file, void *names,
                                 changelog_error *error)
{
    const char *suffix = strrchr(file, '.');
    cl_subscriber_file stored = {0};

    (void)folder;
    if (!suffix || (strcmp(suffix, POSITION_SUFFIX) != 0 && strcmp(suffix, LOCK_SUFFIX) != 0) ||
        !cl_subscriber_name_is_valid((cl_span){(const uint8_t *)file, (size_t)(suffix - file)}))
        return CHANGELOG_OK;
    memcpy(stored.name, file, (size_t)(suffix - file));
    cl_buffer_append(names, &stored, sizeof(stored));
    return ((cl_buffer *)names)->failed ? cl_fail_memory(error) : CHANGELOG_OK;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const cl_subscriber_file *)a)->name, ((const cl_subscriber_file *)b)->name);
}

changelog_status cl_subscriber_files_list(const cl_folder *folder, cl_subscriber_files *files,
                                          changelog_error *error)
{
    cl_buffer names = {0};
    changelog_status status = cl_folder_each(folder, add_name, &names, error);
    size_t found = names.size / sizeof(cl_subscriber_file);

    *files = (cl_subscriber_files){(cl_subscriber_file *)names.data, 0};
    if (found)
        qsort(files->each, found, sizeof(cl_subscriber_file), compare_names);
    for (size_t i = 0; i < found && status >= 0; i++) {
        cl_subscriber_file stored = files->each[i];

        if (i + 1 < found && compare_names(&stored, &files->each[i + 1]) == 0)
            continue;
        status = cl_subscriber_file_read(folder, &stored, error);
        if (stored.damaged)
            status = CHANGELOG_OK;
        if (status == CHANGELOG_OK)
            files->each[files->count++] = stored;
    }
    return status < 0 ? status : CHANGELOG_OK;
}

void cl_subscriber_files_free(cl_subscriber_files *files)
{
    for (size_t i = 0; i < files->count; i++)
        cl_pairs_free(&files->each[i].filters);
    free(files->each);
    *files = (cl_subscriber_files){0};
}
