#include "lib/log/roster.h"

#include "lib/log/record.h"

#include <stdio.h>
#include <stdlib.h>

#define POSITION_SUFFIX ".position"
#define LOCK_SUFFIX ".lock"

bool cl_member_name_is_valid(cl_span name)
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

static cl_member_file file_of(const cl_member *member, const char *suffix)
{
    cl_member_file file;

    (void)snprintf(file.text, sizeof(file.text), "%s%s", member->name, suffix);
    return file;
}

cl_member_file cl_member_position_file(const cl_member *member)
{
    return file_of(member, POSITION_SUFFIX);
}

cl_member_file cl_member_lock_file(const cl_member *member)
{
    return file_of(member, LOCK_SUFFIX);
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

changelog_status cl_member_read(const cl_folder *roster, cl_member *member, changelog_error *error)
{
    cl_member_file file = cl_member_position_file(member);
    cl_buffer bytes = {0};
    cl_arena arena = {0};
    changelog_status status = cl_folder_read(roster, file.text, &bytes, error);

    if (status == CHANGELOG_OK) {
        cl_cursor in = open_record(cl_buffer_span(&bytes), &arena);

        member->position = cl_read_uint(&in, UINT64_MAX);
        cl_pairs_read(&in, &arena, &member->filters);
        status = cl_record_check(&in, roster, file.text,
                                 "Give the subscriber a position with changelog subscribers move "
                                 "and set its filters again, or remove it.",
                                 error);
    }
    member->damaged = status == CHANGELOG_ERROR_DAMAGED;
    if (status != CHANGELOG_OK) {
        member->position = 0;
        cl_pairs_free(&member->filters);
    }
    cl_buffer_free(&bytes);
    cl_arena_free(&arena);
    return status;
}

changelog_status cl_member_write(const cl_folder *roster, const cl_member *member,
                                 changelog_error *error)
{
    cl_buffer out = {0};
    changelog_status status;

    cl_record_begin(&out, "subscriber", 2);
    cl_pack_uint(&out, member->position);
    cl_pairs_write(&out, &member->filters);
    /* On a full disk, only a subscriber that moves on lets retention make room. */
    status = cl_record_store(&out, roster, cl_member_position_file(member).text, true, error);
    cl_buffer_free(&out);
    return status;
}

/* A listing may miss a file that is being replaced, so the lock files count too. */
static changelog_status add_name(const cl_folder *roster, const char *file, void *names,
                                 changelog_error *error)
{
    const char *suffix = strrchr(file, '.');
    cl_member member = {0};

    (void)roster;
    if (!suffix || (strcmp(suffix, POSITION_SUFFIX) != 0 && strcmp(suffix, LOCK_SUFFIX) != 0) ||
        !cl_member_name_is_valid((cl_span){(const uint8_t *)file, (size_t)(suffix - file)}))
        return CHANGELOG_OK;
    memcpy(member.name, file, (size_t)(suffix - file));
    cl_buffer_append(names, &member, sizeof(member));
    return ((cl_buffer *)names)->failed ? cl_fail_memory(error) : CHANGELOG_OK;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const cl_member *)a)->name, ((const cl_member *)b)->name);
}

changelog_status cl_members_list(const cl_folder *roster, cl_members *members,
                                 changelog_error *error)
{
    cl_buffer names = {0};
    changelog_status status = cl_folder_each(roster, add_name, &names, error);
    size_t found = names.size / sizeof(cl_member);

    *members = (cl_members){(cl_member *)names.data, 0};
    if (found)
        qsort(members->each, found, sizeof(cl_member), compare_names);
    for (size_t i = 0; i < found && status >= 0; i++) {
        cl_member member = members->each[i];

        if (i + 1 < found && compare_names(&member, &members->each[i + 1]) == 0)
            continue;
        status = cl_member_read(roster, &member, error);
        if (member.damaged)
            status = CHANGELOG_OK;
        if (status == CHANGELOG_OK)
            members->each[members->count++] = member;
    }
    return status < 0 ? status : CHANGELOG_OK;
}

void cl_members_free(cl_members *members)
{
    for (size_t i = 0; i < members->count; i++)
        cl_pairs_free(&members->each[i].filters);
    free(members->each);
    *members = (cl_members){0};
}
