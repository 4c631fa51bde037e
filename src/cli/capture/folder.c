#include "capture/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

const char *folder_path(cl_buffer *path, const char *log, const char *name, const char *suffix)
{
    path->size = 0;
    text_format(path, "%s/capture/%s%s", log, name, suffix);
    return text_string(path);
}

static bool sync_directory(const char *path, problem *failure)
{
    int descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool synced =
        (descriptor >= 0 && fsync(descriptor) == 0) || problem_from_file(failure, "sync", path);

    if (descriptor >= 0)
        close(descriptor);
    return synced;
}

bool folder_create(const char *log, problem *failure)
{
    cl_buffer path = {0};
    bool made = mkdir(folder_path(&path, log, "", ""), S_IRWXU) == 0
                    ? sync_directory(log, failure)
                    : errno == EEXIST || problem_from_file(failure, "create", path.text);

    cl_buffer_free(&path);
    return made;
}

bool folder_sync(const char *log, problem *failure)
{
    cl_buffer path = {0};
    bool synced = sync_directory(folder_path(&path, log, "", ""), failure);

    cl_buffer_free(&path);
    return synced;
}

static void add_if_matching(folder_listing *listing, const char *name, const char *suffix)
{
    size_t size = strlen(name) - strlen(suffix);

    if (size >= FOLDER_NAME_SIZE || strcmp(name + size, suffix) != 0)
        return;
    /* The array doubles whenever its length is a power of two. */
    if ((listing->count & (listing->count - 1)) == 0)
        listing->names =
            allocated(reallocarray(listing->names, 2 * listing->count + 1, FOLDER_NAME_SIZE));
    snprintf(listing->names[listing->count++], FOLDER_NAME_SIZE, "%.*s", (int)size, name);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

bool folder_list(const char *log, const char *suffix, folder_listing *listing, problem *failure)
{
    cl_buffer path = {0};
    DIR *folder = opendir(folder_path(&path, log, "", ""));
    struct dirent *entry;

    *listing = (folder_listing){0};
    while (folder != NULL && (errno = 0, entry = readdir(folder)) != NULL)
        add_if_matching(listing, entry->d_name, suffix);

    bool listed = (folder != NULL && errno == 0) || problem_from_file(failure, "read", path.text);
    if (folder != NULL)
        closedir(folder);
    if (listing->names != NULL)
        qsort(listing->names, listing->count, FOLDER_NAME_SIZE, compare_names);
    cl_buffer_free(&path);
    return listed;
}

bool folder_remove(const char *log, const char *name, const char *suffix, problem *failure)
{
    cl_buffer path = {0};
    bool removed = unlink(folder_path(&path, log, name, suffix)) == 0 || errno == ENOENT ||
                   problem_from_file(failure, "remove", path.text);

    cl_buffer_free(&path);
    return removed;
}

bool folder_remove_all(const char *log, const char *suffix, problem *failure)
{
    folder_listing listing;
    bool removed = folder_list(log, suffix, &listing, failure);

    for (size_t i = 0; removed && i < listing.count; i++)
        removed = folder_remove(log, listing.names[i], suffix, failure);
    free(listing.names);
    return removed;
}

bool draft_open(draft *output, const char *log, const char *name, const char *suffix,
                problem *failure)
{
    *output = (draft){0};
    text_format(&output->path, "%s" DRAFT_SUFFIX,
                folder_path(&output->final_path, log, name, suffix));

    int descriptor = open(text_string(&output->path), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC,
                          S_IRUSR | S_IWUSR);
    if (descriptor >= 0) {
        output->file = allocated(fdopen(descriptor, "w"));
        return true;
    }
    problem_from_file(failure, "create", output->path.text);
    draft_abandon(output);
    return false;
}

bool draft_write(draft *output, const void *bytes, size_t size, problem *failure)
{
    return fwrite(bytes, 1, size, output->file) == size ||
           problem_from_file(failure, "write", output->path.text);
}

bool draft_finish(draft *output, problem *failure)
{
    bool finished = (fflush(output->file) == 0 && fdatasync(fileno(output->file)) == 0 &&
                     rename(output->path.text, output->final_path.text) == 0) ||
                    problem_from_file(failure, "write", output->path.text);

    draft_abandon(output);
    return finished;
}

void draft_abandon(draft *output)
{
    if (output->file != NULL) {
        fclose(output->file);
        unlink(output->path.text);
    }
    cl_buffer_free(&output->path);
    cl_buffer_free(&output->final_path);
    output->file = NULL;
}

bool folder_write_text(const char *log, const char *name, const char *suffix, const char *line,
                       const char *rest, problem *failure)
{
    draft output;
    bool written = draft_open(&output, log, name, suffix, failure) &&
                   draft_write(&output, line, strcspn(line, "\n"), failure) &&
                   draft_write(&output, "\n", 1, failure) &&
                   draft_write(&output, rest, strlen(rest), failure) &&
                   draft_finish(&output, failure) && folder_sync(log, failure);

    draft_abandon(&output);
    return written;
}

bool folder_read_text(const char *log, const char *name, const char *suffix, cl_buffer *line,
                      cl_buffer *rest, problem *failure)
{
    cl_buffer path = {0};
    FILE *file = fopen(folder_path(&path, log, name, suffix), "re");
    cl_buffer *part = line;
    int byte;

    while (file != NULL && (byte = getc(file)) != EOF) {
        if (byte == '\n' && part == line)
            part = rest;
        else
            text_add_char(part, (char)byte);
    }

    bool whole = (file != NULL && !ferror(file)) || problem_from_file(failure, "read", path.text);
    if (file != NULL)
        fclose(file);
    cl_buffer_free(&path);
    return whole;
}

bool folder_has(const char *log, const char *name, const char *suffix)
{
    cl_buffer path = {0};
    bool found = access(folder_path(&path, log, name, suffix), F_OK) == 0 || errno != ENOENT;

    cl_buffer_free(&path);
    return found;
}

int folder_open_empty(const char *log, const char *name, const char *suffix, problem *failure)
{
    cl_buffer path = {0};
    int file = open(folder_path(&path, log, name, suffix),
                    O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);

    if (file < 0)
        problem_from_file(failure, "create", path.text);
    cl_buffer_free(&path);
    return file;
}
