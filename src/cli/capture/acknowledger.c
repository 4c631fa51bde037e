#include "capture/acknowledger.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/folder.h"
#include "capture/notes.h"
#include "capture/protocol.h"
#include "common/program/wait.h"
#include "server/liveness.h"
#include "server/query.h"
#include "server/synchronous.h"

#define FILE_NAME "interim"
#define FILE_SUFFIX ".frames"

/* In memory that both processes share. */
struct acknowledger {
    pid_t child;
    PGconn *connection; /* the first, which only the child uses */
    _Atomic uint64_t confirmed;
};

static PGconn *start_stream(capture *run)
{
    PGconn *connection = server_connect(&run->address, SERVER_REPLICATION, &run->failure);
    plugin_options options = options_in_force(run);
    char slot[48];

    snprintf(slot, sizeof(slot), "changelog_interim_%d", PQbackendPID(connection));
    if (connection != NULL &&
        (!server_run(connection, &run->failure,
                     "SELECT pg_copy_logical_replication_slot('%s', '%s', true)", run->slot,
                     slot) ||
         !protocol_start(connection, slot, 0, &options, &run->failure))) {
        PQfinish(connection);
        connection = NULL;
    }
    plugin_options_free(&options);
    return connection;
}

/* Stores the messages that have arrived, and raises `*reached`. */
static bool store_messages(PGconn *connection, FILE *file, uint64_t *reached, problem *failure)
{
    message received;

    while (protocol_next(connection, &received, failure)) {
        if (received.memory == NULL)
            return true;
        if (received.frame != NULL)
            fwrite(received.frame, 1, received.size, file);
        if (received.lsn > *reached)
            *reached = received.lsn;
        PQfreemem(received.memory);
    }
    return false;
}

/* Returns only after a failure. */
static void acknowledge(capture *run, PGconn *connection, FILE *file)
{
    problem *failure = &run->failure;
    uint64_t reached = 0;
    int64_t asked_ms = 0;

    while (store_messages(connection, file, &reached, failure)) {
        bool asks = clock_ms() - asked_ms >= LIVENESS_POLL_MS;

        if (fflush(file) != 0 || ferror(file) || fdatasync(fileno(file)) != 0) {
            problem_from_file(failure, "write to", run->log);
            clearerr(file);
            return;
        }
        if (!protocol_confirm(connection, reached, asks, failure))
            return;
        if (reached > 0 && reached >= run->acknowledger->confirmed) {
            run->acknowledger->confirmed = reached;
            retry_progressed(&run->tries);
        }
        if (asks)
            asked_ms = clock_ms();
        if (!server_receive(connection, failure))
            return;
    }
}

static _Noreturn void run_child(capture *run, pid_t parent, PGconn *connection, int descriptor)
{
    FILE *file = allocated(fdopen(descriptor, "w"));

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* The parent ends it. */
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    retry_begin(&run->tries, run->log, false);
    while (getppid() == parent && !stop_requested()) {
        if (connection != NULL)
            acknowledge(run, connection, file);
        PQfinish(connection);
        problem_prefix(&run->failure, "could not confirm synchronous commits");
        /* Whatever the cause, the commits have nobody else to wait for. */
        run->failure.transient = true;
        retry_pause(&run->tries, &run->failure);
        connection = start_stream(run);
    }
    _exit(EXIT_SUCCESS);
}

static bool fork_child(capture *run, PGconn *connection, int file)
{
    acknowledger *shared =
        mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t parent = getpid();

    run->acknowledger = allocated(shared == MAP_FAILED ? NULL : shared);
    shared->connection = connection;

    pid_t child = fork();
    if (child == 0)
        run_child(run, parent, connection, file);
    shared->child = child;
    if (child > 0)
        return true;
    problem_from_file(&run->failure, "start a process for", run->log);
    acknowledger_stop(run);
    return false;
}

bool acknowledger_start(capture *run, PGconn *control)
{
    synchronous_role role;

    if (run->acknowledger != NULL)
        return true;
    if (!synchronous_role_of(control, &role, &run->failure))
        return false;
    if (role != SYNCHRONOUS_NEEDED)
        return true;

    int file = folder_open_empty(run->log, FILE_NAME, FILE_SUFFIX, &run->failure);
    PGconn *connection =
        file >= 0 && folder_sync(run->log, &run->failure) ? start_stream(run) : NULL;
    bool started = connection != NULL && fork_child(run, connection, file);

    if (file >= 0)
        close(file);
    return started || problem_prefix(&run->failure,
                                     "capture is a synchronous standby, and could not keep commits "
                                     "going during a copy");
}

uint64_t acknowledger_position(const capture *run)
{
    return run->acknowledger ? run->acknowledger->confirmed : 0;
}

void acknowledger_stop(capture *run)
{
    acknowledger *shared = run->acknowledger;

    if (shared == NULL)
        return;
    if (shared->child > 0) {
        kill(shared->child, SIGKILL);
        waitpid(shared->child, NULL, 0);
        /* It may have been trying again, and status must not go on saying so. */
        retry_begin(&run->tries, run->log, run->once);
    }
    /* This process does not know where in the protocol the child was, and so may send nothing. */
    shutdown(PQsocket(shared->connection), SHUT_RDWR);
    PQfinish(shared->connection);
    munmap(shared, sizeof(*shared));
    run->acknowledger = NULL;
}

void acknowledger_retire(capture *run)
{
    problem ignored;

    acknowledger_stop(run);
    folder_remove(run->log, FILE_NAME, FILE_SUFFIX, &ignored);
}
