#include "common/program/wait.h"

#include <signal.h>
#include <stddef.h>
#include <time.h>

static volatile sig_atomic_t stopping;

static void on_signal(int number)
{
    (void)number;
    stopping = 1;
}

void stop_on_signals(void)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_RESETHAND};

    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

bool stop_requested(void)
{
    return stopping;
}

changelog_status stop_check(changelog_error *error)
{
    return stopping ? cl_fail(error, CL_ERROR_STOPPED, NULL, "stopped by a signal") : CHANGELOG_OK;
}

void wait_for(struct pollfd *descriptors, nfds_t count, int64_t timeout_ms)
{
    struct timespec timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000000};
    sigset_t signals;
    sigset_t before;

    /* Blocked until ppoll sleeps, a signal cannot slip in after the flag was read. */
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, &before);
    if (!stopping)
        ppoll(descriptors, count, timeout_ms < 0 ? NULL : &timeout, &before);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

void wait_for_input(int descriptor, int64_t timeout_ms)
{
    wait_for(&(struct pollfd){descriptor, POLLIN, 0}, 1, timeout_ms);
}

int64_t clock_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
