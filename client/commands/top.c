#include "client/top/top.h"

#include <sys/param.h>
#include <unistd.h>

#include "client/cli/command.h"
#include "client/io/json.h"
#include "client/io/program.h"
#include "client/io/raw_mode.h"
#include "client/io/report.h"
#include "client/io/terminal.h"
#include "client/top/screen.h"
#include "common/clock.h"

/* Counting through the lists that are on the screen. 0 past the end. */
static int64_t job_at(const struct top *top, size_t index)
{
    for (const struct top_list *list = top->lists; list < top->lists + TOP_SECTIONS; list++) {
        const size_t count = list->shown ? json_array_size(list->jobs) : 0;
        if (index < count)
            return json_get_int(json_array_get(list->jobs, index), "id");
        index -= count;
    }
    return 0;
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

/* `done` is as in "Job 7 is paused", and `unfit` as in "Job 7 is not running". */
static void change(struct top *top, const struct change *kind, const char *done, const char *unfit)
{
    const json_int_t job = top->selected;
    json_auto_t *result = top_change(top, kind, job);
    if (json_get_int(result, "refused"))
        error_set(&top->notice, ERROR_REJECTED, "%s", json_get_text(result, "reason"));
    else if (result)
        error_set(&top->notice, ERROR_REJECTED, "Job %lld %s", job,
                  json_get_int(result, "count") ? done : unfit);
    top->due = 0;
}

/* Another poolctl does it, which has the terminal until it ends. */
static void attach(struct top *top, const json_t *job)
{
    const json_int_t id = json_get_int(job, "id");
    if (!json_get_bool(job, "tty") || !json_text_is(job, "state", "running")) {
        error_set(&top->notice, ERROR_REJECTED, "Job %lld %s", id,
                  json_get_bool(job, "tty") ? "is not running"
                                            : "has no terminal, which takes --tty");
        return;
    }
    AUTO_BUFFER struct buffer words = {0};
    buffer_printf(&words, "/proc/self/exe%cattach%c%lld%c--socket%c", 0, 0, id, 0, 0);
    buffer_append_word(&words, conn_paths(top->conn)->socket);
    raw_mode_end();
    program_run(&words, STDOUT_FILENO);
    screen_open();
    top->due = 0;
}

static void act_on_selected(struct top *top, int key)
{
    if (!top->selected) {
        error_set(&top->notice, ERROR_INVALID, "Select a job first, with the arrows");
        return;
    }
    json_auto_t *job =
        top_call(top, "job.get", json_pack("{sI}", "id", (json_int_t)top->selected), &top->notice);
    if (!job)
        return;
    if (key == 'a')
        attach(top, job);
    else if (key == 'r')
        change(top, &change_retry, "runs again", "has not ended");
    else if (key == 's')
        change(top, &change_start, "is started", "has started already");
    else if (json_get_bool(job, "paused"))
        change(top, &change_resume, "is resumed", "is not paused");
    else
        change(top, &change_pause, "is paused; p resumes it", "is not running");
}

/* False to quit. */
static bool take_key(struct top *top, int key)
{
    const int page = top->reading ? top->page : (int)top->lists[TOP_RUNNING].shown + 1;
    const int64_t to_cancel = top->to_cancel;
    top->notice.message[0] = '\0';
    top->to_cancel = 0;
    if (to_cancel) {
        if (key == 'y' || key == 'Y')
            change(top, &change_cancel, "is cancelled", "had already ended");
    } else if (key == KEY_UP || key == 'k' || key == KEY_PAGE_UP) {
        move(top, key == KEY_PAGE_UP ? -page : -1);
    } else if (key == KEY_DOWN || key == 'j' || key == KEY_PAGE_DOWN) {
        move(top, key == KEY_PAGE_DOWN ? page : 1);
    } else if (key == '\n' || key == '\r' || key == 'l') {
        open_log(top);
    } else if (key == 'a' || key == 'p' || key == 'r' || key == 's') {
        act_on_selected(top, key);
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
    for (int key = KEY_NONE; key != KEY_END_OF_INPUT; key = screen_read_key(top.due)) {
        if (key != KEY_NONE && !take_key(&top, key))
            break;
        if (clock_monotonic_ms() >= top.due) {
            top_fetch(&top);
            top.due = clock_monotonic_ms() + TOP_PERIOD_MS;
        }
        top_draw(&top);
    }
    json_decref(top.daemon);
    json_decref(top.pools);
    json_decref(top.resources);
    json_decref(top.usages);
    json_decref(top.rates);
    for (size_t i = 0; i < TOP_SECTIONS; i++)
        json_decref(top.lists[i].jobs);
    buffer_free(&top.log);
    return 0;
}

const struct command command_top = {
    .name = "top",
    .topic = TOPIC_WATCHING,
    .summary = "Watch the pools and their jobs on a full screen",
    .details = "The arrows, or k and j, select a job. Enter shows its log, and q quits.\n"
               "a attaches to it, p pauses or resumes it, s starts it now, r retries it, and\n"
               "c cancels it.\n",
    .examples = "poolctl top\n",
    .run = top_run,
};
