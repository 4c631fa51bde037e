/* The files in which a log keeps its subscribers. */
#ifndef CL_SUBSCRIBER_FILE_H
#define CL_SUBSCRIBER_FILE_H

#include "lib/log/folder.h"
#include "lib/log/pairs.h"

#define CL_SUBSCRIBER_FOLDER "subscribers"
#define CL_LONGEST_SUBSCRIBER_NAME 100

typedef struct cl_subscriber_file {
    char name[CL_LONGEST_SUBSCRIBER_NAME + 1];
    uint64_t position;
    cl_pairs filters;
    bool damaged;
} cl_subscriber_file;

typedef struct cl_file_name {
    char text[CL_FILE_NAME_SIZE];
} cl_file_name;

bool cl_subscriber_name_is_valid(cl_span name);
cl_file_name cl_position_file_of(const cl_subscriber_file *stored);
cl_file_name cl_lock_file_of(const cl_subscriber_file *stored);

/* Fills in the stored of that name; CHANGELOG_END if there is none. */
changelog_status cl_subscriber_file_read(const cl_folder *folder, cl_subscriber_file *stored,
                                         changelog_error *error);
changelog_status cl_subscriber_file_write(const cl_folder *folder, const cl_subscriber_file *stored,
                                          changelog_error *error);

typedef struct cl_subscriber_files {
    cl_subscriber_file *each; /* in the order of their names */
    size_t count;
} cl_subscriber_files;

/* Includes damaged ones, at position 0. Free the list after a failure too. */
changelog_status cl_subscriber_files_list(const cl_folder *folder, cl_subscriber_files *files,
                                          changelog_error *error);
void cl_subscriber_files_free(cl_subscriber_files *files);

#endif
