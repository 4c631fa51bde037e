/* The files in which a log keeps its subscribers. */
#ifndef CL_ROSTER_H
#define CL_ROSTER_H

#include "lib/log/folder.h"
#include "lib/log/pairs.h"

#define CL_ROSTER_FOLDER "subscribers"
#define CL_LONGEST_SUBSCRIBER_NAME 100

typedef struct cl_member {
    char name[CL_LONGEST_SUBSCRIBER_NAME + 1];
    uint64_t position;
    cl_pairs filters;
    bool damaged;
} cl_member;

typedef struct cl_member_file {
    char text[CL_FILE_NAME_SIZE];
} cl_member_file;

bool cl_member_name_is_valid(cl_span name);
cl_member_file cl_member_position_file(const cl_member *member);
cl_member_file cl_member_lock_file(const cl_member *member);

/* Fills in the member of that name; CHANGELOG_END if there is none. */
changelog_status cl_member_read(const cl_folder *roster, cl_member *member, changelog_error *error);
changelog_status cl_member_write(const cl_folder *roster, const cl_member *member,
                                 changelog_error *error);

typedef struct cl_members {
    cl_member *each; /* in the order of their names */
    size_t count;
} cl_members;

/* Includes damaged ones, at position 0. Free the list after a failure too. */
changelog_status cl_members_list(const cl_folder *roster, cl_members *members,
                                 changelog_error *error);
void cl_members_free(cl_members *members);

#endif
