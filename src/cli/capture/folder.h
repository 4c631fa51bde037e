/* Capture's files inside a log's folder. formats/capture.md describes them. */
#ifndef CLI_CAPTURE_FOLDER_H
#define CLI_CAPTURE_FOLDER_H

#include <stdio.h>

#include "server/problem.h"

#define FOLDER_NAME_SIZE 64

bool folder_create(const char *log, problem *failure);
/* Replaces the contents of `path`. */
const char *folder_path(cl_buffer *path, const char *log, const char *name, const char *suffix);

/* The names that end in `suffix`, without it and in order. Free `names`. */
typedef struct folder_listing {
    char (*names)[FOLDER_NAME_SIZE];
    size_t count;
} folder_listing;

bool folder_list(const char *log, const char *suffix, folder_listing *listing, problem *failure);
/* A file that is missing already is no failure. */
bool folder_remove(const char *log, const char *name, const char *suffix, problem *failure);
bool folder_remove_all(const char *log, const char *suffix, problem *failure);
/* Makes the names in the folder durable. */
bool folder_sync(const char *log, problem *failure);

/* A small file of one line, and then a text that takes the rest. It is written as a draft. */
bool folder_write_text(const char *log, const char *name, const char *suffix, const char *line,
                       const char *rest, problem *failure);
bool folder_read_text(const char *log, const char *name, const char *suffix, cl_buffer *line,
                      cl_buffer *rest, problem *failure);
bool folder_has(const char *log, const char *name, const char *suffix);
/* Creates or empties a private file, and gives its descriptor for writing, or -1. */
int folder_open_empty(const char *log, const char *name, const char *suffix, problem *failure);

/* A private file that gets its name only once it is whole and durable. */
typedef struct draft {
    FILE *file;
    cl_buffer path;
    cl_buffer final_path;
} draft;

#define DRAFT_SUFFIX "-draft"

bool draft_open(draft *output, const char *log, const char *name, const char *suffix,
                problem *failure);
bool draft_write(draft *output, const void *bytes, size_t size, problem *failure);
/* Both close it. Abandoning one that is not open does nothing. */
bool draft_finish(draft *output, problem *failure);
void draft_abandon(draft *output);

#endif
