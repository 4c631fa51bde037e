#include "capture/whole/journal.h"

#include <endian.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/crc32c.h"

enum { BLOCK_SIZE = 1 << 20 };

/* Each block of entries begins with these numbers. THROUGH is 0 if it ends inside a transaction. */
enum { CHECKSUM, SIZE, AFTER, THROUGH, FIELDS };
typedef struct block_head {
    uint64_t fields[FIELDS];
} block_head;

static uint64_t field(const block_head *head, int which)
{
    return le64toh(head->fields[which]);
}

static uint32_t checksum(const block_head *head, cl_span entries)
{
    cl_span rest = {(const uint8_t *)&head->fields[SIZE], (FIELDS - 1) * sizeof(uint64_t)};

    return cl_crc32c(cl_crc32c(0, rest), entries);
}

static changelog_status fail_damaged(changelog_error *error)
{
    return cl_fail(error, CHANGELOG_ERROR_DAMAGED, NULL, "its journal is damaged");
}

static changelog_status read_at(journal *self, uint64_t offset, void *bytes, size_t size,
                                changelog_error *error)
{
    if (fseeko(self->file, (off_t)offset, SEEK_SET) == 0 &&
        fread(bytes, 1, size, self->file) == size)
        return CHANGELOG_OK;
    return file_fail(self->name, "read", error);
}

/* Sets `size` to the offset where the range ends. What follows may be torn. */
static changelog_status find_range(journal *self, journal_range range, uint64_t *begin,
                                   changelog_error *error)
{
    struct stat file;
    block_head head = {0};

    if (fstat(fileno(self->file), &file) != 0)
        return file_fail(self->name, "read", error);
    for (uint64_t at = 0, end = (uint64_t)file.st_size; end - at >= sizeof(head);) {
        CL_TRY(read_at(self, at, &head, sizeof(head), error));
        at += sizeof(head);
        if (field(&head, SIZE) > end - at || field(&head, THROUGH) > range.through)
            break;
        at += field(&head, SIZE);
        if (field(&head, THROUGH) == 0)
            continue;
        self->size = at;
        if (field(&head, THROUGH) <= range.after)
            *begin = at;
        else if (field(&head, AFTER) == self->reached)
            self->reached = field(&head, THROUGH);
        else
            return fail_damaged(error);
    }
    return CHANGELOG_OK;
}

static changelog_status replay_from(journal *self, uint64_t at, journal_replayer *replay,
                                    void *context, changelog_error *error)
{
    CL_AUTO(cl_buffer) room = {0};
    block_head head = {0};

    for (; at < self->size; at += sizeof(head) + field(&head, SIZE)) {
        CL_TRY(read_at(self, at, &head, sizeof(head), error));

        cl_span entries = {(uint8_t *)text_reserve(&room, field(&head, SIZE)), field(&head, SIZE)};
        CL_TRY(read_at(self, at + sizeof(head), room.data, entries.size, error));
        if (checksum(&head, entries) != field(&head, CHECKSUM))
            return fail_damaged(error);
        CL_TRY(replay(context, entries, error));
    }
    return CHANGELOG_OK;
}

static changelog_status cut_at(journal *self, uint64_t size, changelog_error *error)
{
    self->size = size;
    self->unsynced = true;
    if (ftruncate(fileno(self->file), (off_t)size) == 0 && fseeko(self->file, 0, SEEK_END) == 0)
        return CHANGELOG_OK;
    return file_fail(self->name, "shorten", error);
}

changelog_status journal_open(journal *self, capture_file name, journal_range range,
                              journal_replayer *replay, void *context, changelog_error *error)
{
    CL_AUTO(cl_buffer) path = file_path(name);
    int descriptor = open(path.text, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
    uint64_t begin = 0;

    if (descriptor < 0)
        return file_fail(name, "open", error);
    *self = (journal){name, allocated(fdopen(descriptor, "r+")), .reached = range.after};
    CL_TRY(find_range(self, range, &begin, error));
    CL_TRY(replay_from(self, begin, replay, context, error));
    self->written = self->reached;
    CL_TRY(cut_at(self, self->size, error));
    return folder_sync(name.log, error);
}

void journal_close(journal *self)
{
    file_close(&self->file);
    cl_buffer_free(&self->entries);
    *self = (journal){0};
}

/* Moves the first `size` bytes of the entries to the file. */
static changelog_status write_block(journal *self, size_t size, uint64_t through,
                                    changelog_error *error)
{
    cl_span entries = {size ? self->entries.data : (const uint8_t *)"", size};
    block_head head = {{0, htole64(size), htole64(self->written), htole64(through)}};

    head.fields[CHECKSUM] = htole64(checksum(&head, entries));
    if (fwrite(&head, sizeof(head), 1, self->file) != 1 ||
        fwrite(entries.data, 1, size, self->file) != size)
        return file_fail(self->name, "write", error);
    self->size += sizeof(head) + size;
    self->written = CL_MAX(self->written, through);
    self->unsynced = true;
    self->whole = 0;
    self->entries.size -= size;
    if (self->entries.size > 0)
        memmove(self->entries.data, self->entries.data + size, self->entries.size);
    else
        cl_buffer_reset(&self->entries, (size_t)4 * BLOCK_SIZE);
    return CHANGELOG_OK;
}

static changelog_status write_whole(journal *self, changelog_error *error)
{
    if (self->reached == self->written)
        return CHANGELOG_OK;
    return write_block(self, self->whole, self->reached, error);
}

changelog_status journal_wrote(journal *self, changelog_error *error)
{
    must_have_memory(!self->entries.failed);
    if (self->entries.size < BLOCK_SIZE)
        return CHANGELOG_OK;
    CL_TRY(write_whole(self, error));
    return write_block(self, self->entries.size, 0, error);
}

void journal_commit(journal *self, uint64_t position)
{
    self->whole = self->entries.size;
    self->reached = position;
}

changelog_status journal_sync(journal *self, changelog_error *error)
{
    CL_TRY(write_whole(self, error));
    if (self->unsynced && (fflush(self->file) != 0 || fdatasync(fileno(self->file)) != 0))
        return file_fail(self->name, "sync", error);
    self->unsynced = false;
    return CHANGELOG_OK;
}

changelog_status journal_clear(journal *self, changelog_error *error)
{
    return cut_at(self, 0, error);
}
