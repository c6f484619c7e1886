#include "client/bulk/interrupted.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/ids.h"
#include "client/interrupt.h"
#include "client/member.h"
#include "client/report.h"
#include "client/view/summary.h"
#include "common/clock.h"

enum { ANSWER_MS = 10000 };

static const struct feed *guarded;

/* Takes the answer to a submit that is under way, and hangs up on one that waits for room. */
static void stop_feeding(const struct feed *feed)
{
    struct link *link = feed->bulk->link;
    link->wake_fd = -1;
    link->on_slow = NULL;
    link->bystanders = NULL;
    link->never_autostart = true;
    link->never_give_up = false;
    if (feed->submit && !feed->bulk->gave_up_job) {
        rpc_settle(link, feed->submit, 1);
        const json_t *ids = json_object_get(feed->submit->result, "ids");
        for (size_t i = 0; i < json_array_size(ids); i++)
            ids_append(feed->pages, json_integer_value(json_array_get(ids, i)));
    }
    link_close(link);
}

static json_int_t hold_unstarted(const struct feed *feed)
{
    struct link *link = feed->bulk->link;
    json_int_t count = 0;
    link->deadline = clock_monotonic_ms() + ANSWER_MS;
    for (size_t i = 0; i < json_array_size(feed->pages); i++) {
        json_auto_t *result =
            rpc_call(link, "job.hold", json_pack("{sO}", "ids", json_array_get(feed->pages, i)),
                     RESEND_CHANGE);
        count += member_int(result, "count");
    }
    return count;
}

static void spell(struct buffer *line, const struct feed *feed, const char *verb)
{
    json_auto_t *selector = feed_selector(feed);
    if (summary_spell_command(line, feed->bulk->link, verb, selector, feed->pages))
        return;
    buffer_clear(line);
    json_object_del(selector, "ids");
    summary_spell_command(line, feed->bulk->link, verb, selector, feed->pages);
}

static void say_last_words(const struct feed *feed, bool holds)
{
    AUTO_BUFFER struct buffer release = {0}, cancel = {0};
    if (holds)
        stop_feeding(feed);
    const json_int_t held = holds ? hold_unstarted(feed) : 0;
    spell(&release, feed, "release");
    spell(&cancel, feed, "cancel");
    if (held == 0) {
        report_hint("the jobs of batch %s go on; to end them: %s", bulk_batch(feed->bulk),
                    cancel.data);
        return;
    }
    report_note("held %lld job%s that had not started; running ones go on", held,
                report_plural(held));
    report_note("to go on: %s", release.data);
    report_note("to end them all: %s", cancel.data);
}

/* In a pipeline such as `2>&1 | tee`, whose reader Ctrl-C has ended too, stderr becomes it. */
static bool find_terminal(void)
{
    if (isatty(STDERR_FILENO))
        return true;
    const int terminal = open("/dev/tty", O_WRONLY | O_CLOEXEC);
    const bool in_front = terminal >= 0 && tcgetpgrp(terminal) == getpgrp();
    struct stat output;
    if (in_front && fstat(STDERR_FILENO, &output) == 0 && S_ISFIFO(output.st_mode))
        dup2(terminal, STDERR_FILENO);
    if (terminal >= 0)
        close(terminal);
    return in_front || isatty(STDOUT_FILENO);
}

static void before_dying(void)
{
    const struct feed *feed = guarded;
    report_before_dying(NULL);
    const int number = feed->bulk->link->signal ? feed->bulk->link->signal : interrupt_take();
    if (!number)
        return;
    const bool by_keyboard = number == SIGINT && find_terminal();
    if (feed->bulk->taken > 0 || (feed->submit && feed->submit->method))
        say_last_words(feed, feed->waits && by_keyboard);
    if (!feed->bulk->gave_up_job) /* that has a message, and an exit code */
        interrupt_raise(number);
}

void interrupted_guard(struct feed *feed)
{
    guarded = feed;
    report_before_dying(feed ? before_dying : NULL);
    if (feed)
        interrupt_catch_for_last_words();
}
