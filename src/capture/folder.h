/* Capture's files inside a log's folder. formats/capture.md describes them. */
#ifndef CAPTURE_FOLDER_H
#define CAPTURE_FOLDER_H

#include <stdio.h>

#include "common/program/text.h"

#define FOLDER_NAME_SIZE 64

/* A file has a name, which tells it from others of its kind, and a suffix, which is the kind. */
typedef struct capture_file {
    const char *log;
    const char *name;
    const char *suffix;
} capture_file;

/* A new buffer, with a NUL after its text. */
cl_buffer file_path(capture_file file);
/* The error for errno after trying to `verb` the file. */
changelog_status file_fail(capture_file file, const char *verb, changelog_error *error);
bool file_exists(capture_file file);
/* A file that is missing already is no failure. */
changelog_status file_remove(capture_file file, changelog_error *error);
/* Creates or empties a private file, and opens it for writing. */
changelog_status file_create(capture_file file, FILE **opened, changelog_error *error);

changelog_status file_open(capture_file file, FILE **opened, changelog_error *error);
void file_close(FILE **opened);
#define AUTO_FILE __attribute__((cleanup(file_close))) FILE

/* A file that appears whole or not at all. Reading gives CHANGELOG_END if it is missing. */
changelog_status file_write(capture_file file, cl_span bytes, changelog_error *error);
changelog_status file_read(capture_file file, cl_buffer *bytes, changelog_error *error);

/* A small file of one line, and then a text that takes the rest. */
changelog_status file_write_text(capture_file file, const char *line, const char *rest,
                                 changelog_error *error);
/* `text` becomes the line, and `*rest` points behind it. */
changelog_status file_read_text(capture_file file, cl_buffer *text, const char **rest,
                                changelog_error *error);
/* Reads such a file, of a message and a hint, into `stored`. */
changelog_status file_read_error(capture_file file, changelog_error *stored,
                                 changelog_error *error);

changelog_status folder_create(const char *log, changelog_error *error);
/* Makes the names in the folder durable. */
changelog_status folder_sync(const char *log, changelog_error *error);

/* The names of the files with one suffix, in order. */
typedef struct folder_listing {
    const char *suffix;
    cl_buffer names; /* each takes FOLDER_NAME_SIZE bytes */
    size_t count;
} folder_listing;

changelog_status folder_list(const char *log, const char *suffix, folder_listing *listing,
                             changelog_error *error);
const char *folder_listing_name(const folder_listing *listing, size_t index);
void folder_listing_free(folder_listing *listing);
changelog_status folder_remove_all(const char *log, const char *suffix, changelog_error *error);

#endif
