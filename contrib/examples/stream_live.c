/*
 * Follows a slot over the replication protocol, and prints its changes as JSON Lines.
 *
 *     cc stream_live.c $(pkg-config --cflags --libs libchangelog libpq) -o stream_live
 *     ./stream_live dbname=shop demo >> changes.jsonl
 *
 * The server forgets what is confirmed, so a position is confirmed only when the output before it
 * is safe. After a crash the last transactions may therefore come twice. To have each once, store
 * changelog_reader_position together with the output, and pass it to changelog_reader_resume.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <changelog.h>
#include <libpq-fe.h>

/* Sizes in PostgreSQL's streaming replication protocol. */
enum { DATA_HEADER_SIZE = 25, KEEPALIVE_SIZE = 18, STATUS_SIZE = 34 };

_Noreturn static void fail(const char *what, const char *cause)
{
    fprintf(stderr, "error: %s: %s\n", what, cause);
    exit(EXIT_FAILURE);
}

static PGconn *start_stream(const char *conninfo, const char *slot)
{
    const char *names[] = {"dbname", "replication", NULL};
    const char *values[] = {conninfo, "database", NULL};
    PGconn *connection = PQconnectdbParams(names, values, 1);
    char command[256];

    if (PQstatus(connection) != CONNECTION_OK)
        fail("could not connect", PQerrorMessage(connection));

    char *quoted = PQescapeIdentifier(connection, slot, strlen(slot));
    if (quoted == NULL)
        fail("bad slot name", PQerrorMessage(connection));
    snprintf(command, sizeof(command), "START_REPLICATION SLOT %s LOGICAL 0/0", quoted);
    PQfreemem(quoted);

    PGresult *result = PQexec(connection, command);
    if (PQresultStatus(result) != PGRES_COPY_BOTH)
        fail("could not start streaming", PQerrorMessage(connection));
    PQclear(result);
    return connection;
}

static void print_change(changelog_change change)
{
    size_t size = changelog_change_json(change, 0, (char[1]){0}, 1) + 1;
    char *line = malloc(size);

    if (line == NULL)
        fail("could not print a change", "out of memory");
    changelog_change_json(change, 0, line, size);
    puts(line);
    free(line);
}

static void print_frame(changelog_reader *reader, const char *frame, size_t size)
{
    const changelog_transaction *txn;
    changelog_change change;
    changelog_error error;
    changelog_status status = changelog_reader_feed(reader, frame, size, &error);

    while (status == CHANGELOG_OK &&
           (status = changelog_reader_next(reader, &txn, &error)) == CHANGELOG_OK)
        while (changelog_reader_next_change(reader, &change, &error) == CHANGELOG_OK)
            print_change(change);
    if (status < 0)
        fail("could not decode", error.message);
    if (fflush(stdout) != 0 || ferror(stdout))
        fail("could not write", strerror(errno));
}

static void confirm(PGconn *connection, uint64_t lsn)
{
    char status[STATUS_SIZE] = {'r'};

    /* A pipe or terminal cannot be synced; there, written is the best we can know. */
    if (fsync(STDOUT_FILENO) != 0 && errno != EINVAL)
        fail("could not sync", strerror(errno));
    /* The written, flushed and applied positions, big-endian. The clock may stay 0. */
    for (int i = 0; i < 24; i++)
        status[1 + i] = (char)(lsn >> (56 - i % 8 * 8));
    if (PQputCopyData(connection, status, sizeof(status)) != 1 || PQflush(connection) != 0)
        fail("could not confirm", PQerrorMessage(connection));
}

static uint64_t read_lsn(const char *bytes)
{
    uint64_t lsn = 0;

    for (int i = 0; i < 8; i++)
        lsn = lsn << 8 | (unsigned char)bytes[i];
    return lsn;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: %s CONNINFO SLOT\n", argv[0]);
        return 2;
    }

    PGconn *connection = start_stream(argv[1], argv[2]);
    changelog_reader *reader = changelog_reader_new();
    char *message;
    int size;

    if (reader == NULL)
        fail("could not create a reader", "out of memory");
    /*
     * The server sends a keepalive when it has caught up, and when it has long had no answer, so
     * confirming only then lets one fsync cover many transactions. The LSN in a data message's
     * header must not be confirmed: its transaction may be incomplete.
     */
    while ((size = PQgetCopyData(connection, &message, 0)) > 0) {
        if (message[0] == 'w' && size > DATA_HEADER_SIZE)
            print_frame(reader, message + DATA_HEADER_SIZE, (size_t)size - DATA_HEADER_SIZE);
        else if (message[0] == 'k' && size >= KEEPALIVE_SIZE)
            confirm(connection, changelog_reader_confirmable(reader, read_lsn(message + 1)));
        PQfreemem(message);
    }
    PQclear(PQgetResult(connection));
    fail("the stream ended", PQerrorMessage(connection));
}
