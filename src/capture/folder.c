#include "capture/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/log/folder.h"

#define AUTO_FOLDER __attribute__((cleanup(cl_folder_close))) cl_folder

cl_buffer file_path(capture_file file)
{
    cl_buffer path = {0};

    text_format(&path, "%s/capture/%s%s", file.log, file.name, file.suffix);
    return text_finish(&path);
}

changelog_status file_fail(capture_file file, const char *verb, changelog_error *error)
{
    return cl_fail_errno(error, CL_SPACE_HINT, "could not %s \"%s/capture/%s%s\"", verb, file.log,
                         file.name, file.suffix);
}

bool file_exists(capture_file file)
{
    CL_AUTO(cl_buffer) path = file_path(file);

    return access(path.text, F_OK) == 0 || errno != ENOENT;
}

changelog_status file_remove(capture_file file, changelog_error *error)
{
    CL_AUTO(cl_buffer) path = file_path(file);

    if (unlink(path.text) != 0 && errno != ENOENT)
        return file_fail(file, "remove", error);
    return CHANGELOG_OK;
}

changelog_status file_create(capture_file file, FILE **opened, changelog_error *error)
{
    CL_AUTO(cl_buffer) path = file_path(file);
    int descriptor =
        open(path.text, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);

    if (descriptor < 0)
        return file_fail(file, "create", error);
    *opened = allocated(fdopen(descriptor, "w"));
    return CHANGELOG_OK;
}

changelog_status file_open(capture_file file, FILE **opened, changelog_error *error)
{
    CL_AUTO(cl_buffer) path = file_path(file);

    *opened = fopen(path.text, "re");
    return *opened ? CHANGELOG_OK : file_fail(file, "open", error);
}

void file_close(FILE **opened)
{
    if (*opened != NULL)
        fclose(*opened);
}

static changelog_status open_folder(const char *log, cl_folder *folder, changelog_error *error)
{
    CL_AUTO(cl_buffer) path = file_path((capture_file){log, "", ""});

    return cl_folder_open(folder, path.text, error);
}

changelog_status file_write(capture_file file, cl_span bytes, changelog_error *error)
{
    CL_AUTO(cl_buffer) path = file_path(file);
    AUTO_FOLDER folder = {0};

    CL_TRY(open_folder(file.log, &folder, error));
    return cl_folder_replace(&folder, basename(path.text), bytes, false, error);
}

changelog_status file_read(capture_file file, cl_buffer *bytes, changelog_error *error)
{
    CL_AUTO(cl_buffer) path = file_path(file);
    AUTO_FOLDER folder = {0};

    if (!file_exists(file))
        return CHANGELOG_END;
    CL_TRY(open_folder(file.log, &folder, error));
    return cl_folder_read(&folder, basename(path.text), bytes, error);
}

changelog_status file_write_text(capture_file file, const char *line, const char *rest,
                                 changelog_error *error)
{
    CL_AUTO(cl_buffer) text = {0};

    text_format(&text, "%.*s\n%s", (int)strcspn(line, "\n"), line, rest);
    return file_write(file, cl_buffer_span(&text), error);
}

changelog_status file_read_text(capture_file file, cl_buffer *text, const char **rest,
                                changelog_error *error)
{
    changelog_status status = file_read(file, text, error);

    if (status != CHANGELOG_OK)
        return status == CHANGELOG_END ? file_fail(file, "read", error) : status;

    size_t length = strcspn(text_string(text), "\n");
    *rest = text->text + CL_MIN(length + 1, text->size);
    text->text[length] = '\0';
    return CHANGELOG_OK;
}

changelog_status file_read_error(capture_file file, changelog_error *stored, changelog_error *error)
{
    CL_AUTO(cl_buffer) message = {0};
    const char *hint = NULL;

    CL_TRY(file_read_text(file, &message, &hint, error));
    cl_fail(stored, CL_ERROR_REFUSED, hint, "%s", message.text);
    return CHANGELOG_OK;
}

changelog_status folder_create(const char *log, changelog_error *error)
{
    AUTO_FOLDER parent = {0};

    CL_TRY(cl_folder_open(&parent, log, error));
    if (mkdirat(parent.fd, "capture", S_IRWXU) == 0)
        return cl_folder_sync(&parent, error);
    return errno == EEXIST ? CHANGELOG_OK : cl_folder_fail(&parent, "create", "capture", error);
}

changelog_status folder_sync(const char *log, changelog_error *error)
{
    AUTO_FOLDER folder = {0};

    CL_TRY(open_folder(log, &folder, error));
    return cl_folder_sync(&folder, error);
}

static changelog_status add_if_matching(const cl_folder *folder, const char *name, void *context,
                                        changelog_error *error)
{
    folder_listing *listing = context;
    size_t size = strlen(name) - strlen(listing->suffix);

    (void)folder;
    (void)error;
    if (size < FOLDER_NAME_SIZE && strcmp(name + size, listing->suffix) == 0) {
        text_copy(text_reserve(&listing->names, FOLDER_NAME_SIZE), size + 1, name);
        listing->names.size += FOLDER_NAME_SIZE;
        listing->count++;
    }
    return CHANGELOG_OK;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

changelog_status folder_list(const char *log, const char *suffix, folder_listing *listing,
                             changelog_error *error)
{
    AUTO_FOLDER folder = {0};

    listing->suffix = suffix;
    CL_TRY(open_folder(log, &folder, error));
    CL_TRY(cl_folder_each(&folder, add_if_matching, listing, error));
    if (listing->count > 0)
        qsort(listing->names.text, listing->count, FOLDER_NAME_SIZE, compare_names);
    return CHANGELOG_OK;
}

const char *folder_listing_name(const folder_listing *listing, size_t index)
{
    return listing->names.text + index * FOLDER_NAME_SIZE;
}

void folder_listing_free(folder_listing *listing)
{
    cl_buffer_free(&listing->names);
}

changelog_status folder_remove_all(const char *log, const char *suffix, changelog_error *error)
{
    CL_AUTO(folder_listing) listing = {0};

    CL_TRY(folder_list(log, suffix, &listing, error));
    for (size_t i = 0; i < listing.count; i++)
        CL_TRY(file_remove((capture_file){log, folder_listing_name(&listing, i), suffix}, error));
    return CHANGELOG_OK;
}
