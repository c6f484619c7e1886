#include "client/map/map_interrupt.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/io/interrupt.h"
#include "client/io/json.h"
#include "client/io/report.h"
#include "client/jobs/ids.h"
#include "client/jobs/summary.h"
#include "common/clock.h"

enum { ANSWER_MS = 10000 };

static struct map_loop *guarded;

/* Takes the answer to a submit that is under way, and hangs up on one that waits for room. */
static void stop_submitting(struct map_loop *map)
{
    struct conn *conn = map->bulk->conn;
    conn->wake_fd = -1;
    conn->on_slow = NULL;
    conn->other_calls = NULL;
    conn->never_autostart = true;
    conn->never_give_up = false;
    struct call *submit = &map->calls[MAP_CALL_SUBMIT];
    if (submit->method && !map->bulk->gave_up_job) {
        rpc_settle(conn, submit, 1);
        ids_append(map->pages, json_object_get(submit->result, "ids"));
    }
    conn_close(conn);
}

static json_int_t hold_unstarted(const struct map_loop *map)
{
    struct conn *conn = map->bulk->conn;
    json_int_t count = 0;
    conn->deadline = clock_monotonic_ms() + ANSWER_MS;
    ARRAY_FOREACH (page, map->pages) {
        json_auto_t *result =
            rpc_call(conn, "job.hold", json_pack("{sO}", "ids", page), RESEND_CHANGE);
        count += json_get_int(result, "count");
    }
    return count;
}

static void append_command(struct buffer *line, const struct map_loop *map, const char *verb)
{
    json_auto_t *selector = map_loop_selector(map);
    if (summary_append_command(line, map->bulk->conn, verb, selector, map->pages))
        return;
    buffer_clear(line);
    json_object_del(selector, "ids");
    summary_append_command(line, map->bulk->conn, verb, selector, map->pages);
}

static void report_remaining_jobs(struct map_loop *map, bool holds)
{
    AUTO_BUFFER struct buffer release = {0}, cancel = {0};
    if (holds)
        stop_submitting(map);
    const json_int_t held = holds ? hold_unstarted(map) : 0;
    append_command(&release, map, "release");
    append_command(&cancel, map, "cancel");
    if (held == 0) {
        report_hint("the jobs of batch %s go on; to end them: %s", bulk_batch(map->bulk),
                    cancel.data);
        return;
    }
    report_note("held %lld job%s that had not started; running ones go on", held,
                report_plural(held));
    report_note("to go on: %s", release.data);
    report_note("to end them all: %s", cancel.data);
}

/* Whether we run on a terminal. In a pipeline such as `2>&1 | tee`, Ctrl-C has ended the reader
 * too, so stderr is pointed at the terminal. */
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
    struct map_loop *map = guarded;
    report_before_dying(NULL);
    const int number = map->bulk->conn->signal ? map->bulk->conn->signal : interrupt_take();
    if (!number)
        return;
    const bool by_keyboard = number == SIGINT && find_terminal();
    if (map->bulk->taken > 0 || map->count > 0 ||
        (map->calls && map->calls[MAP_CALL_SUBMIT].method))
        report_remaining_jobs(map, map->waits && by_keyboard);
    if (!map->bulk->gave_up_job) /* that has a message, and an exit code */
        interrupt_raise(number);
}

void map_interrupt_guard(struct map_loop *map)
{
    guarded = map;
    report_before_dying(map ? before_dying : NULL);
    if (map)
        interrupt_catch_for_cleanup();
}
