#include "ops/scratch.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* Access is random, so a larger page would only copy more. */
enum { PAGE_SIZE = 1024 };

typedef struct page {
    uint64_t number;
    bool dirty;
    char bytes[PAGE_SIZE];
} page;

struct scratch {
    page *pages; /* page n can only be at n % page_count */
    size_t page_count;
    uint64_t size;
    uint64_t stored_pages; /* those from here on have never been in the file */
    int file;
    int failure; /* an errno */
};

static const char *folder(void)
{
    const char *chosen = getenv("TMPDIR");

    return chosen != NULL && *chosen != '\0' ? chosen : "/tmp";
}

scratch *scratch_new(uint64_t memory)
{
    scratch *space = allocated(malloc(sizeof(scratch)));
    size_t count = memory / sizeof(page) + 1;

    *space = (scratch){allocated(calloc(count, sizeof(page))), count, .size = 8, .file = -1};
    return space;
}

void scratch_free(scratch *space)
{
    if (space->file >= 0)
        close(space->file);
    free(space->pages);
    free(space);
}

uint64_t scratch_allocate(scratch *space, uint64_t size)
{
    space->size += size;
    return space->size - size;
}

static bool create_file(scratch *space)
{
    cl_buffer path = {0};

    text_format(&path, "%s/changelog-XXXXXX", folder());
    space->file = mkstemp(path.text);
    if (space->file < 0)
        space->failure = errno;
    else
        unlink(path.text);
    cl_buffer_free(&path);
    return space->file >= 0;
}

static void store(scratch *space, const page *held)
{
    if (space->file < 0 && !create_file(space))
        return;

    ssize_t written = pwrite(space->file, held->bytes, PAGE_SIZE, (off_t)held->number * PAGE_SIZE);
    if (written != PAGE_SIZE)
        space->failure = written < 0 ? errno : ENOSPC;
    else if (held->number >= space->stored_pages)
        space->stored_pages = held->number + 1;
}

static page *fetch(scratch *space, uint64_t number)
{
    page *held = &space->pages[number % space->page_count];

    if (held->number == number || space->failure != 0)
        return held;
    if (held->dirty)
        store(space, held);
    held->number = number;
    held->dirty = false;
    if (number >= space->stored_pages) {
        memset(held->bytes, 0, PAGE_SIZE);
    } else {
        ssize_t got = pread(space->file, held->bytes, PAGE_SIZE, (off_t)number * PAGE_SIZE);

        if (got != PAGE_SIZE)
            space->failure = got < 0 ? errno : EIO;
    }
    return held;
}

static size_t part_within_page(uint64_t place, size_t size)
{
    size_t room = PAGE_SIZE - place % PAGE_SIZE;

    return size < room ? size : room;
}

void scratch_read(scratch *space, uint64_t place, void *bytes, size_t size)
{
    for (size_t done = 0, part; done < size; done += part, place += part) {
        part = part_within_page(place, size - done);
        memcpy((char *)bytes + done, fetch(space, place / PAGE_SIZE)->bytes + place % PAGE_SIZE,
               part);
    }
    if (space->failure != 0)
        memset(bytes, 0, size);
}

void scratch_write(scratch *space, uint64_t place, const void *bytes, size_t size)
{
    for (size_t done = 0, part; done < size; done += part, place += part) {
        page *held = fetch(space, place / PAGE_SIZE);

        part = part_within_page(place, size - done);
        memcpy(held->bytes + place % PAGE_SIZE, (const char *)bytes + done, part);
        held->dirty = true;
    }
}

bool scratch_check(const scratch *space, problem *failure)
{
    if (space->failure == 0)
        return true;
    errno = space->failure;
    problem_from_file(failure, "use a temporary file in", folder());
    return problem_hint(failure, "Set TMPDIR to a folder with more room, or name fewer tables.");
}
