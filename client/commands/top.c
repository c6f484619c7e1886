#include "client/top/top.h"

#include <unistd.h>

#include "client/cli/command.h"
#include "client/io/json.h"
#include "client/io/report.h"
#include "client/io/terminal.h"
#include "client/top/screen.h"
#include "common/clock.h"

/* Counting through the running jobs and then the failures; 0 past the end. */
static int64_t job_at(const struct top *top, size_t index)
{
    const size_t running = json_array_size(top->running);
    return json_get_int(index < running ? json_array_get(top->running, index)
                                        : json_array_get(top->failures, index - running),
                        "id");
}

/* If the selected job has gone, the selection starts again from the top. */
static void move_selection(struct top *top, int step)
{
    int64_t count = 0, at = -1;
    for (; job_at(top, (size_t)count); count++)
        if (at < 0 && job_at(top, (size_t)count) == top->selected)
            at = count;
    at = at < 0 || at + step < 0 ? 0 : at + step < count ? at + step : count - 1;
    top->selected = job_at(top, (size_t)at);
}

static void move(struct top *top, int step)
{
    if (top->reading)
        top->scrolled = top->scrolled > step ? top->scrolled - step : 0;
    else
        move_selection(top, step);
}

static void open_log(struct top *top)
{
    if (!top->selected)
        move_selection(top, 0);
    top->reading = top->selected;
    top->scrolled = 0;
    buffer_free(&top->log);
    if (top->reading)
        top_fetch_log(top);
}

static void cancel(struct top *top, json_int_t job)
{
    json_auto_t *result =
        top_call(top, "job.cancel", json_pack("{s[I]}", "ids", job), &top->notice);
    if (result)
        snprintf(top->notice.message, sizeof top->notice.message, "Job %lld %s", job,
                 json_get_int(result, "count") ? "is cancelled" : "had already ended");
}

/* False to quit. */
static bool take_key(struct top *top, int key)
{
    const int page = top->reading ? top->page : (int)top->shown + 1;
    const int64_t to_cancel = top->to_cancel;
    top->notice.message[0] = '\0';
    top->to_cancel = 0;
    if (to_cancel) {
        if (key == 'y' || key == 'Y')
            cancel(top, to_cancel);
    } else if (key == KEY_UP || key == 'k' || key == KEY_PAGE_UP) {
        move(top, key == KEY_PAGE_UP ? -page : -1);
    } else if (key == KEY_DOWN || key == 'j' || key == KEY_PAGE_DOWN) {
        move(top, key == KEY_PAGE_DOWN ? page : 1);
    } else if (key == '\n' || key == '\r' || key == 'l') {
        open_log(top);
    } else if (key == 'c') {
        top->to_cancel = top->selected;
    } else if (top->reading && (key == 'q' || key == KEY_ESCAPE)) {
        top->reading = 0;
    } else if (key == 'q') {
        return false;
    }
    return true;
}

static int top_run(struct invocation *invocation)
{
    if (invocation->json || !terminal_can_draw(STDOUT_FILENO) || !isatty(STDIN_FILENO))
        report_die(EX_USAGE, "top needs a terminal; scripts can use pools, ls, events or metrics");
    struct top top = {.conn = invocation->conn, .failure_count = -1};
    json_decref(rpc_read(top.conn, "daemon.info", NULL));
    top.conn->never_autostart = top.conn->never_give_up = true;
    screen_open();
    int64_t due = 0;
    for (int key = KEY_NONE; key != KEY_END_OF_INPUT; key = screen_read_key(due)) {
        if (key != KEY_NONE && !take_key(&top, key))
            break;
        if (clock_monotonic_ms() >= due) {
            top_fetch(&top);
            due = clock_monotonic_ms() + TOP_PERIOD_MS;
        }
        top_draw(&top);
    }
    json_decref(top.daemon);
    json_decref(top.pools);
    json_decref(top.resources);
    json_decref(top.usages);
    json_decref(top.rates);
    json_decref(top.running);
    json_decref(top.failures);
    buffer_free(&top.log);
    return 0;
}

const struct command command_top = {
    .name = "top",
    .summary = "Watch the pools and running jobs on a full screen",
    .details = "The arrows, or k and j, select a job. Enter shows its log, c cancels, q quits.\n",
    .examples = "poolctl top\n",
    .run = top_run,
};
