#include "capture/reload/request.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define REQUEST_SUFFIX ".request1"
#define REFUSAL_SUFFIX ".refusal1"

void request_free(request *asked)
{
    id_list_free(&asked->tables);
    cl_buffer_free(&asked->added);
}

changelog_status request_send(const char *log, request *asked, char name[FOLDER_NAME_SIZE],
                              changelog_error *error)
{
    CL_AUTO(cl_buffer) ids = id_list_text(&asked->tables, ' ');
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    snprintf(name, FOLDER_NAME_SIZE, "%012" PRId64 ".%09ld-%ld", (int64_t)now.tv_sec, now.tv_nsec,
             (long)getpid());
    CL_TRY(folder_create(log, error));
    return file_write_text((capture_file){log, name, REQUEST_SUFFIX}, ids.text,
                           text_string(&asked->added), error);
}

bool request_is_waiting(const char *log, const char *name)
{
    return file_exists((capture_file){log, name, REQUEST_SUFFIX});
}

changelog_status request_outcome(const char *log, const char *name, changelog_error *error)
{
    capture_file refusal = {log, name, REFUSAL_SUFFIX};

    if (!file_exists(refusal))
        return CHANGELOG_OK;
    CL_TRY(file_read_error(refusal, error, error));
    CL_TRY(file_remove(refusal, error));
    return error->code;
}

changelog_status request_find(const char *log, char name[FOLDER_NAME_SIZE], changelog_error *error)
{
    CL_AUTO(folder_listing) listing = {0};

    CL_TRY(folder_list(log, REQUEST_SUFFIX, &listing, error));
    text_copy(name, FOLDER_NAME_SIZE, listing.count > 0 ? folder_listing_name(&listing, 0) : "");
    return CHANGELOG_OK;
}

changelog_status request_read(const char *log, const char *name, request *asked,
                              changelog_error *error)
{
    CL_AUTO(cl_buffer) ids = {0};
    const char *added = "";
    char *end;

    CL_TRY(file_read_text((capture_file){log, name, REQUEST_SUFFIX}, &ids, &added, error));
    text_add(&asked->added, added);

    const char *at = ids.text;
    for (uint32_t table; (table = (uint32_t)strtoul(at, &end, 10)) != 0; at = end)
        id_list_add(&asked->tables, table);
    if (*at != '\0' || asked->tables.count == 0)
        return cl_refuse(error, "the request %s in \"%s\" is damaged", name, log);
    return CHANGELOG_OK;
}

changelog_status request_refuse(const char *log, const char *name, const changelog_error *reason,
                                changelog_error *error)
{
    return file_write_text((capture_file){log, name, REFUSAL_SUFFIX}, reason->message, reason->hint,
                           error);
}

changelog_status request_remove(const char *log, const char *name, changelog_error *error)
{
    CL_TRY(file_remove((capture_file){log, name, REQUEST_SUFFIX}, error));
    return folder_sync(log, error);
}
