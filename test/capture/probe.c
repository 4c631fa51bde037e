/*
 * A library for LD_PRELOAD that watches capture's system calls, and changes none of them.
 *
 * PROBE_FOLDER      gets a numbered file for each event: a copy of each file as it was synced
 *                   (N.synced.NAME), and an empty one for each confirmation, whether in the
 *                   stream (N.confirmed.LSN) or through SQL (N.advanced.LSN).
 * PROBE_STOP_AFTER  stops the process, as SIGSTOP does, once it has finished so many tables.
 */
#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A CopyData message of 38 bytes that holds a standby's status. */
static const char status_start[] = {'d', 0, 0, 0, 38, 'r'};

static int create_event(const char *kind, const char *detail)
{
    static int events;
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/%08d.%s.%s", getenv("PROBE_FOLDER"), events++, kind, detail);
    return open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
}

static void keep_copy(int descriptor)
{
    static char block[1 << 16];
    char link[64];
    char path[PATH_MAX] = "";
    ssize_t size;

    snprintf(link, sizeof(link), "/proc/self/fd/%d", descriptor);
    if (readlink(link, path, sizeof(path) - 1) < 0)
        abort();

    int in = open(path, O_RDONLY);
    int out = create_event("synced", strrchr(path, '/') + 1);
    while ((size = read(in, block, sizeof(block))) > 0)
        if (write(out, block, (size_t)size) != size)
            abort();
    close(in);
    close(out);
}

int fdatasync(int descriptor)
{
    int result = (int)syscall(SYS_fdatasync, descriptor);

    if (result == 0 && getenv("PROBE_FOLDER") != NULL)
        keep_copy(descriptor);
    return result;
}

static void note_position(const char *kind, uint64_t lsn)
{
    char text[32];

    snprintf(text, sizeof(text), "%" PRIu64, lsn);
    close(create_event(kind, text));
}

/* The highest of the three positions counts. */
static void note_status(const char *positions)
{
    uint64_t lsns[3];
    uint64_t highest = 0;

    memcpy(lsns, positions, sizeof(lsns));
    for (int i = 0; i < 3; i++)
        highest = be64toh(lsns[i]) > highest ? be64toh(lsns[i]) : highest;
    note_position("confirmed", highest);
}

static void note_message(const char *bytes, size_t size)
{
    const char *call = memmem(bytes, size, "slot_advance(", strlen("slot_advance("));
    unsigned high;
    unsigned low;

    if (size > 38 && memcmp(bytes, status_start, sizeof(status_start)) == 0)
        note_status(bytes + sizeof(status_start));
    /* Advancing the second connection's copy of the slot confirms nothing. */
    if (memmem(bytes, size, "changelog_ahead", strlen("changelog_ahead")) != NULL)
        return;
    if (call != NULL && sscanf(call, "%*[^,], '%X/%X", &high, &low) == 2)
        note_position("advanced", (uint64_t)high << 32 | low);
}

ssize_t send(int descriptor, const void *bytes, size_t size, int flags)
{
    if (getenv("PROBE_FOLDER") != NULL)
        note_message(bytes, size);
    return syscall(SYS_sendto, descriptor, bytes, size, flags, NULL, 0);
}

int rename(const char *from, const char *to)
{
    static long tables;
    const char *limit = getenv("PROBE_STOP_AFTER");
    int result = renameat(AT_FDCWD, from, AT_FDCWD, to);

    if (limit != NULL && strstr(to, ".copy") != NULL && ++tables == strtol(limit, NULL, 10))
        raise(SIGSTOP);
    return result;
}
