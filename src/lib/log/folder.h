/* The files of one folder, reached through its descriptor. */
#ifndef CL_FOLDER_H
#define CL_FOLDER_H

#include "common/error.h"
#include "common/memory.h"

#define CL_FILE_NAME_SIZE 128
#define CL_SPACE_HINT "Check the folder's permissions, and the free space on its disk."
#define CL_RESTORE_HINT "Restore the log from a copy, or capture into a new one."

/* Zeroed is closed. */
typedef struct cl_folder {
    char *path;
    int fd;
} cl_folder;

changelog_status cl_folder_open(cl_folder *folder, const char *path, changelog_error *error);
/* Creates it if it is missing. */
changelog_status cl_folder_open_child(cl_folder *child, const cl_folder *parent, const char *name,
                                      changelog_error *error);
void cl_folder_close(cl_folder *folder);

/* The error for errno after trying to `verb` a file. */
changelog_status cl_folder_fail(const cl_folder *folder, const char *verb, const char *name,
                                changelog_error *error);

/* Opens a file with these flags, and creates it, private to the folder's owner, if need be. */
int cl_folder_create(const cl_folder *folder, const char *name, int flags);
/* Replaces the contents of `bytes`. CHANGELOG_END if there is no such file. */
changelog_status cl_folder_read(const cl_folder *folder, const char *name, cl_buffer *bytes,
                                changelog_error *error);
/*
 * Atomically and durably, by way of NAME.new. If the disk has no room for that, `or_overwrite`
 * writes the bytes at the middle of the file and then at its beginning. A reader that finds the
 * beginning damaged must then look at the middle.
 */
changelog_status cl_folder_replace(const cl_folder *folder, const char *name, cl_span bytes,
                                   bool or_overwrite, changelog_error *error);
changelog_status cl_folder_sync(const cl_folder *folder, changelog_error *error);

/* Stops at the first status other than CHANGELOG_OK. */
typedef changelog_status cl_folder_visitor(const cl_folder *folder, const char *name, void *context,
                                           changelog_error *error);
changelog_status cl_folder_each(const cl_folder *folder, cl_folder_visitor *visit, void *context,
                                changelog_error *error);

/* Locks a file until `*fd` is closed. CHANGELOG_AGAIN if someone else has. */
changelog_status cl_folder_lock(const cl_folder *folder, const char *name, int *fd,
                                changelog_error *error);
/* Looks without locking, so that it never makes another's attempt fail. */
bool cl_folder_is_locked(const cl_folder *folder, const char *name);

/* Both give false with errno set. Reading appends, and stops short only at the end of the file. */
bool cl_write_at(int fd, cl_span bytes, uint64_t offset);
bool cl_read_at(int fd, cl_buffer *bytes, size_t size, uint64_t offset);
/* Accepts -1, and leaves that. */
void cl_close(int *fd);

#endif
