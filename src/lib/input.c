#include "lib/input.h"

#include "lib/log/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define READ_SIZE ((size_t)256 << 10)
/* How far a START frame may reach back into the frame that it cut off, leaving that valid. */
#define LOOK_BACK 5

#define DAMAGE_HINT "Changes before this offset are intact. Restore the file from a copy."
#define UPGRADE_HINT "Upgrade libchangelog and the changelog command."

static cl_input_file *files(const cl_input *input)
{
    return (cl_input_file *)input->files.data;
}

static size_t file_count(const cl_input *input)
{
    return input->files.size / sizeof(cl_input_file);
}

static void close_file(cl_input_file *file)
{
    if (!file->borrowed && file->fd >= 0)
        close(file->fd);
    file->fd = -1;
}

void cl_input_free(cl_input *input)
{
    for (size_t i = 0; i < file_count(input); i++) {
        close_file(&files(input)[i]);
        free(files(input)[i].name);
    }
    cl_buffer_free(&input->files);
    cl_buffer_free(&input->bytes);
}

changelog_status cl_input_add(cl_input *input, const char *name, int fd, changelog_error *error)
{
    cl_input_file file = {NULL, fd, fd >= 0, cl_input_size(input)};

    if (input->fed || input->finished)
        return cl_fail(error, CHANGELOG_ERROR_USAGE, NULL,
                       "cannot add a file to a reader that is fed, or that has ended");
    if (!cl_buffer_reserve(&input->files, sizeof(file)) || !(file.name = strdup(name)))
        return cl_fail_memory(error);
    files(input)[file_count(input)] = file;
    input->files.size += sizeof(file);
    return CHANGELOG_OK;
}

/* Drops what has been read, once that frees at least as much as it has to move. */
static void compact(cl_input *input)
{
    size_t used = input->at - CL_MIN(input->at, LOOK_BACK);

    if (used == 0 || used < input->bytes.size - used)
        return;
    memmove(input->bytes.data, input->bytes.data + used, input->bytes.size - used);
    input->bytes.size -= used;
    input->at -= used;
    input->base += used;
}

changelog_status cl_input_feed(cl_input *input, cl_span bytes, changelog_error *error)
{
    if (file_count(input) || input->finished)
        return cl_fail(error, CHANGELOG_ERROR_USAGE, NULL,
                       "cannot feed a reader that has files, or that was finished");
    input->fed = true;
    compact(input);
    if (!cl_buffer_reserve(&input->bytes, bytes.size))
        return cl_fail_memory(error);
    cl_buffer_append(&input->bytes, bytes.data, bytes.size);
    return CHANGELOG_OK;
}

changelog_status cl_input_attach(cl_input *input, const char *folder, const char *name, int fd,
                                 changelog_error *error)
{
    cl_input_file file = {NULL, fd, true, cl_input_size(input)};

    if (!cl_buffer_reserve(&input->files, sizeof(file)) ||
        asprintf(&file.name, "%s/%s", folder, name) < 0)
        return cl_fail_memory(error);
    if (file_count(input))
        free(files(input)->name);
    input->files.size = 0;
    cl_buffer_append(&input->files, &file, sizeof(file));
    input->attached = true;
    input->limit = 0;
    return CHANGELOG_OK;
}

void cl_input_seek(cl_input *input, uint64_t offset)
{
    if (offset < input->base || offset > cl_input_size(input)) {
        input->base = offset;
        input->bytes.size = 0;
    }
    input->at = (size_t)(offset - input->base);
}

static changelog_status read_segment(cl_input *input, changelog_error *error)
{
    uint64_t offset = cl_input_size(input) - files(input)->begin;
    size_t before = input->bytes.size;

    if (offset >= input->limit)
        return CHANGELOG_AGAIN;
    if (!cl_read_at(files(input)->fd, &input->bytes, CL_MIN(READ_SIZE, input->limit - offset),
                    offset))
        return cl_fail_errno(error, NULL, "could not read \"%s\"", files(input)->name);
    if (input->bytes.size == before)
        return cl_input_fail(input, cl_input_offset(input), error, CHANGELOG_ERROR_DAMAGED,
                             DAMAGE_HINT, "the log is damaged: this segment is cut short");
    return CHANGELOG_OK;
}

static changelog_status read_file(cl_input *input, cl_input_file *file, changelog_error *error)
{
    uint8_t *room = cl_buffer_reserve(&input->bytes, READ_SIZE);
    ssize_t size;

    if (!room)
        return cl_fail_memory(error);
    if (file->fd < 0)
        file->fd = open(file->name, O_RDONLY | O_CLOEXEC);
    if (file->fd < 0)
        return cl_fail_errno(error, NULL, "could not open \"%s\"", file->name);
    do
        size = read(file->fd, room, READ_SIZE);
    while (size < 0 && errno == EINTR);
    if (size < 0)
        return errno == EAGAIN ? CHANGELOG_AGAIN
                               : cl_fail_errno(error, NULL, "could not read \"%s\"", file->name);
    input->bytes.size += (size_t)size;
    return size ? CHANGELOG_OK : CHANGELOG_END;
}

/* CHANGELOG_OK means that there are more bytes than before. */
static changelog_status read_more(cl_input *input, changelog_error *error)
{
    if (input->finished)
        return CHANGELOG_END;
    if (file_count(input) == 0)
        return CHANGELOG_AGAIN;
    compact(input);
    if (input->attached)
        return read_segment(input, error);
    for (;;) {
        changelog_status status = read_file(input, &files(input)[input->current_file], error);

        if (status != CHANGELOG_END)
            return status;
        close_file(&files(input)[input->current_file]);
        if (input->current_file + 1 == file_count(input)) {
            input->finished = true;
            return CHANGELOG_END;
        }
        files(input)[++input->current_file].begin = cl_input_size(input);
    }
}

size_t cl_input_file_at(const cl_input *input, uint64_t offset)
{
    size_t index = input->current_file;

    while (index > 0 && files(input)[index].begin > offset)
        index--;
    return index;
}

static uint64_t offset_in_file(const cl_input *input, uint64_t offset)
{
    return file_count(input) ? offset - files(input)[cl_input_file_at(input, offset)].begin
                             : offset;
}

changelog_status cl_input_fail(const cl_input *input, uint64_t offset, changelog_error *error,
                               changelog_status code, const char *hint, const char *format, ...)
{
    const char *name =
        file_count(input) ? files(input)[cl_input_file_at(input, offset)].name : "input";
    char cause[sizeof(error->message)];
    va_list arguments;

    if (!error)
        return code;
    va_start(arguments, format);
    (void)vsnprintf(cause, sizeof(cause), format, arguments);
    va_end(arguments);
    cl_fail(error, code, hint, "%.400s, offset %" PRIu64 ": %s", name,
            offset_in_file(input, offset), cause);
    error->offset = offset_in_file(input, offset);
    return code;
}

changelog_status cl_input_fault(const cl_input *input, uint64_t offset, const cl_cursor *in,
                                changelog_error *error)
{
    if (in->fault == CL_FAULT_MEMORY)
        return cl_fail_memory(error);
    if (in->fault == CL_FAULT_TOO_NEW)
        return cl_input_fail(input, offset, error, CHANGELOG_ERROR_VERSION, UPGRADE_HINT,
                             "the frame is in a newer format: it has %s", in->problem);
    return cl_input_fail(input, offset, error, CHANGELOG_ERROR_DAMAGED, DAMAGE_HINT,
                         "the frame is damaged: %s", in->problem);
}

static bool begins(cl_span bytes, const char *prefix, size_t size)
{
    return bytes.size >= size && memcmp(bytes.data, prefix, size) == 0;
}

/* Says what a file holds that does not begin with a frame. */
static changelog_status refuse_foreign(const cl_input *input, cl_span bytes, changelog_error *error)
{
    const char *hint = "Create the slot with -P pg_changelog.";
    const char *looks = "it is from another plugin, is damaged, or begins in the middle of a frame";

    if (begins(bytes, "BEGIN", 5) || begins(bytes, "message:", 8)) {
        looks = "it looks like the output of another plugin, test_decoding";
    } else if (begins(bytes, "B\0\0", 3)) {
        looks = "it looks like the output of another plugin, pgoutput";
    } else if (begins(bytes, "{", 1)) {
        looks = "it looks like JSON, perhaps from another plugin such as wal2json";
    } else if (begins(bytes, "\\xc9", 4)) {
        looks = "it looks like frames printed as hex text";
        hint = "Decode the hex first, or receive the stream with pg_recvlogical.";
    } else if (begins(bytes, "\x1F\x8B", 2) || begins(bytes, "\x28\xB5\x2F\xFD", 4)) {
        looks = "it looks like a compressed file";
        hint = "Decompress it first.";
    } else {
        hint = "Check that the slot uses pg_changelog, and give any earlier files first.";
    }
    return cl_input_fail(input, cl_input_offset(input), error, CHANGELOG_ERROR_FOREIGN, hint,
                         "not a pg_changelog stream: %s", looks);
}

static changelog_status refuse(const cl_input *input, cl_span bytes, cl_envelope_verdict verdict,
                               changelog_error *error)
{
    uint64_t offset = cl_input_offset(input);

    if (verdict == CL_ENVELOPE_NOT_A_FRAME && !input->attached &&
        (!input->frame_end || !offset_in_file(input, offset)))
        return refuse_foreign(input, bytes, error);
    return cl_input_fail(input, offset, error, CHANGELOG_ERROR_DAMAGED, DAMAGE_HINT,
                         "the input is damaged: %s",
                         verdict == CL_ENVELOPE_BAD_CHECKSUM ? "a frame fails its checksum"
                         : verdict == CL_ENVELOPE_BAD_HEADER ? "a frame's header fails its checksum"
                                                             : "no frame begins here");
}

/* Moves to the START frame that cut off the broken frame at hand, if there is one. */
static cl_cut_verdict skip_cut_frame(cl_input *input, cl_span bytes, size_t extent)
{
    cl_cut_verdict verdict = cl_envelope_find_cut(bytes, extent, &input->searched);
    size_t found = input->searched;
    size_t begin = input->at;

    if (verdict == CL_CUT_NONE && input->follows_frame &&
        input->frame_end == cl_input_offset(input)) {
        begin -= LOOK_BACK;
        found = 0;
        verdict = cl_envelope_find_cut((cl_span){bytes.data - LOOK_BACK, bytes.size + LOOK_BACK},
                                       LOOK_BACK, &found);
    }
    if (verdict == CL_CUT_BY_START) {
        input->at = begin + found;
        input->follows_frame = false;
        input->searched = 0;
    }
    return verdict;
}

changelog_status cl_input_next(cl_input *input, cl_input_frame *frame, changelog_error *error)
{
    for (;;) {
        cl_envelope_verdict verdict;
        cl_cut_verdict cut;
        cl_span bytes;

        while (input->at < input->bytes.size && input->bytes.data[input->at] == '\n')
            input->at++;
        if (input->at == input->bytes.size) {
            CL_TRY(read_more(input, error));
            continue;
        }
        bytes = (cl_span){input->bytes.data + input->at, input->bytes.size - input->at};
        verdict = cl_envelope_open(bytes, &frame->envelope);
        frame->offset = cl_input_offset(input);
        if (verdict == CL_ENVELOPE_WHOLE) {
            frame->bytes = (cl_span){bytes.data, frame->envelope.extent};
            frame->interrupts = input->interrupted;
            input->at += frame->envelope.extent;
            input->frame_end = cl_input_offset(input);
            input->follows_frame = true;
            input->searched = 0;
            input->interrupted = false;
            return CHANGELOG_OK;
        }
        if (input->attached)
            cut = verdict == CL_ENVELOPE_SHORT ? CL_CUT_BY_END : CL_CUT_NONE;
        else
            cut = skip_cut_frame(input, bytes, frame->envelope.extent);
        if (cut == CL_CUT_BY_START)
            input->interrupted = true;
        else if (verdict == CL_ENVELOPE_OTHER_VERSION)
            return cl_input_fail(input, frame->offset, error, CHANGELOG_ERROR_VERSION, UPGRADE_HINT,
                                 "the frame is in format version %u, newer than this reader's %d",
                                 frame->envelope.version, CL_FORMAT_VERSION);
        else if (cut == CL_CUT_NONE)
            return refuse(input, bytes, verdict, error);
        else
            CL_TRY(read_more(input, error));
    }
}
