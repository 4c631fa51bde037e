/* changelog-kafka: a subscriber of the log that writes to Kafka. See docs/kafka.md. */
#include <unistd.h>

#include "output.h"
#include "relay.h"
#include "report.h"

static void on_signal(int number)
{
    (void)number;
    stop_requested = true;
}

static void handle_signals(void)
{
    struct sigaction stop = {.sa_handler = on_signal};

    sigaction(SIGINT, &stop, NULL);
    sigaction(SIGTERM, &stop, NULL);
    signal(SIGPIPE, SIG_IGN);
}

/* A log names its database once capture has connected. Until then there is nothing to send. */
static outcome open_log(relay *run)
{
    for (bool said = false;; said = true) {
        if (!subscription_open(&run->feed, run->chosen))
            return FAILED;
        if (changelog_log_source(run->feed.state, "system") || run->chosen->once)
            return DONE;
        if (!said)
            notice_info("waiting for changelog capture to write to the log");
        subscription_close(&run->feed);
        sleep(1);
        if (stop_requested)
            return STOPPED;
    }
}

static outcome send_changes(relay *run)
{
    enum { LONGEST_PAUSE_S = 8, HEALTHY_ATTEMPT_MS = 60000 };
    const changelog_log *log = run->feed.state;

    if (getentropy(&run->self.instance, sizeof run->self.instance) != 0)
        run->self.instance = (uint64_t)getpid() << 32 ^ (uint64_t)clock_ms();
    text_format(&run->self.source, "%s %s", changelog_log_source(log, "system"),
                changelog_log_source(log, "database"));
    for (unsigned pause_s = 1;; pause_s = pause_s < LONGEST_PAUSE_S ? 2 * pause_s : pause_s) {
        int64_t began = clock_ms();
        outcome result = relay_attempt(run);

        if (result != RETRY)
            return result;
        if (clock_ms() - began > HEALTHY_ATTEMPT_MS)
            pause_s = 1;
        sleep(pause_s);
        if (stop_requested)
            return STOPPED;
    }
}

static int run_relay(const options *chosen)
{
    relay run = {.chosen = chosen, .kafka.settings = &chosen->kafka};
    outcome result = open_log(&run);

    if (result == DONE && changelog_log_source(run.feed.state, "system"))
        result = send_changes(&run);
    subscription_close(&run.feed);
    cl_buffer_free(&run.self.source);
    if (result == STOPPED && chosen->once) {
        notice_error("stopped by a signal before catching up");
        return EXIT_FAILURE;
    }
    return result == FAILED ? EXIT_FAILURE : EXIT_SUCCESS;
}

static void print_notice(const char *level, const char *line)
{
    fprintf(stderr, "changelog-kafka: %s: %s\n", level, line);
}

int main(int argc, char **argv)
{
    options chosen = {0};

    notice_set_handler(print_notice);

    int status = options_parse(&chosen, argc, argv);

    if (status == OPTIONS_RUN) {
        handle_signals();
        status = run_relay(&chosen);
    }
    options_free(&chosen);
    return output_finish(status);
}
