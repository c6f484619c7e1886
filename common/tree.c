/* A run only moves forward through its phases, each ended by a deadline:
 *
 *   running    the main process lives; the deadline is the timeout, which a pause moves
 *   lingering  it has ended, and what it left behind has a moment to finish
 *   ending     everything was sent TERM, and has kill_grace
 *   killing    everything is sent KILL, again and again, since a listing can miss a process
 *
 * With LEFTOVERS_WAIT it is running until all have ended, and with LEFTOVERS_KEEP it is over after
 * lingering. Otherwise it is over as soon as no process is left. That never depends on the pipes,
 * which an outsider may hold open. We hold their writing ends too, so that a job's end wakes us
 * once, not three times. */
#include "common/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/capture.h"
#include "common/clock.h"
#include "common/descendants.h"
#include "common/outcome_reason.h"
#include "common/spawn.h"
#include "common/units.h"

#define LINGER_MS 1000
#define KILL_PAUSE_MAX_MS 1000
/* The most grace for a job that is put back, since others are short of its memory meanwhile. */
#define PUT_BACK_GRACE_MS 1000
/* How long short output is kept from those who follow it, in case the job is about to end. */
#define HOLD_MS 50
/* A paused tree is stopped again and again, since a listing can miss a process, and anyone with the
 * right may continue one. */
#define STOP_AGAIN_FIRST_MS 10
#define STOP_AGAIN_MOST_MS 1000
/* For a shell to stop before its jobs. One that we may not signal never does. */
#define STOP_PATIENCE_MS 2000

enum phase { PHASE_RUNNING, PHASE_LINGERING, PHASE_ENDING, PHASE_KILLING };
enum { POLL_CHILDREN = STREAM_COUNT, POLL_HOST };

struct tree {
    const struct tree_command *command;
    const struct tree_host *host;
    struct outcome *outcome;
    struct descendants descendants;
    struct capture captures[STREAM_COUNT];
    int writing_ends[STREAM_COUNT];
    char held[STREAM_COUNT][SHORT_OUTPUT_BYTES];
    int64_t held_until; /* UNBOUNDED while nothing is held */
    int64_t tick_at;
    int child_events;
    enum phase phase;
    int64_t deadline;
    int64_t timeout, began_at;
    int64_t paused_at, paused_for; /* the first is 0 unless it is paused */
    int64_t stop_again_at;
    int64_t kills;
    bool unkillable;
};

static int64_t time_after(int64_t time, int64_t duration)
{
    return __builtin_add_overflow(time, duration, &time) ? UNBOUNDED : time;
}

static void enter(struct tree *tree, enum phase phase, int64_t duration)
{
    tree->phase = phase;
    tree->deadline = time_after(clock_monotonic_ms(), duration);
}

static void review_pause(struct tree *tree, bool paused)
{
    const int64_t now = clock_monotonic_ms();

    if (paused && (!tree->paused_at || now >= tree->stop_again_at)) {
        if (!tree->paused_at) {
            descendants_note_stopped(&tree->descendants);
            tree->paused_at = now;
        }
        tree->stop_again_at =
            now + MIN(MAX(now - tree->paused_at, STOP_AGAIN_FIRST_MS), STOP_AGAIN_MOST_MS);
        descendants_stop(&tree->descendants, now - tree->paused_at < STOP_PATIENCE_MS);
    } else if (!paused && tree->paused_at) {
        tree->paused_for += now - tree->paused_at;
        tree->paused_at = 0;
        tree->stop_again_at = UNBOUNDED;
        descendants_continue(&tree->descendants);
    }
}

static void review_timing(struct tree *tree)
{
    const struct tree_timing *timing = tree->host->timing;

    if (!timing || !timing->timeout || tree->descendants.all_ended)
        return;
    review_pause(tree, timing->paused && tree->phase == PHASE_RUNNING);
    if (tree->phase != PHASE_RUNNING)
        return;
    const int64_t own = time_after(tree->began_at + tree->paused_for, timing->timeout);
    const int64_t ceiling = time_after(tree->began_at, timing->ceiling);
    const bool by_ceiling = tree->paused_at || ceiling < own;

    tree->deadline = by_ceiling ? ceiling : own;
    tree->timeout = by_ceiling ? timing->ceiling : timing->timeout;
}

static void reap(struct tree *tree)
{
    descendants_reap(&tree->descendants, tree->outcome);
    if (tree->phase == PHASE_RUNNING && !tree->descendants.main &&
        tree->command->leftovers != LEFTOVERS_WAIT)
        enter(tree, PHASE_LINGERING, LINGER_MS);
}

static void note_leftovers(struct tree *tree, const char *fate)
{
    AUTO_BUFFER struct buffer names = {0};

    descendants_describe(&tree->descendants, &names);
    outcome_add_reason(tree->outcome, "it left processes running, which %s%s%s", fate,
                       names.length ? ": " : "", buffer_text(&names));
}

void tree_stop(struct tree *tree, enum ending ending)
{
    if (tree->phase >= PHASE_ENDING)
        return;
    reap(tree);
    if (tree->descendants.all_ended)
        return;
    if (tree->phase == PHASE_LINGERING)
        note_leftovers(tree, "were ended");
    else
        tree->outcome->ending = (int32_t)ending;
    descendants_signal(&tree->descendants, SIGTERM);
    descendants_signal(&tree->descendants, SIGCONT);
    enter(
        tree, PHASE_ENDING,
        MIN(tree->command->kill_grace, ending == ENDING_PUT_BACK ? PUT_BACK_GRACE_MS : UNBOUNDED));
}

void tree_signal(struct tree *tree, int number)
{
    descendants_signal(&tree->descendants, number);
}

/* The pipe is empty, so it takes that much without blocking. */
void tree_feed(struct tree *tree, const char *data, size_t length)
{
    for (size_t done = 0; done < length; done += PIPE_BUF) {
        TEMP_FAILURE_RETRY(
            write(tree->writing_ends[STREAM_STDOUT], data + done, MIN(length - done, PIPE_BUF)));
        capture_drain(&tree->captures[STREAM_STDOUT]);
    }
}

static void kill_all(struct tree *tree)
{
    const bool reached = tree->host->kill && tree->host->kill(tree->host->context);

    if (!descendants_signal(&tree->descendants, SIGKILL) && !reached && !tree->descendants.main) {
        outcome_add_reason(tree->outcome, "processes of another user could not be ended");
        tree->unkillable = true;
    }
    /* Quick at first, to catch a job that hops from process to process. */
    tree->kills++;
    enter(tree, PHASE_KILLING, MIN(1 + tree->kills / 8, KILL_PAUSE_MAX_MS));
}

void tree_kill(struct tree *tree, enum ending ending)
{
    if (tree->phase == PHASE_KILLING)
        return;
    if (tree->phase < PHASE_ENDING)
        tree->outcome->ending = (int32_t)ending;
    kill_all(tree);
}

static void check_tick(struct tree *tree)
{
    if (tree->tick_at == UNBOUNDED || tree->descendants.all_ended ||
        clock_monotonic_ms() < tree->tick_at)
        return;
    const int64_t pause = tree->host->tick(tree->host->context, tree);
    tree->tick_at = clock_monotonic_ms() + pause;
}

static void check_deadline(struct tree *tree)
{
    if (tree->descendants.all_ended || clock_monotonic_ms() < tree->deadline)
        return;
    if (tree->phase >= PHASE_ENDING) {
        kill_all(tree);
        return;
    }
    if (tree->phase == PHASE_LINGERING && tree->command->leftovers == LEFTOVERS_KEEP) {
        note_leftovers(tree, "were kept");
        tree->outcome->left_running = true;
        return;
    }
    tree_stop(tree, ENDING_TIMED_OUT);
    const bool by_pause =
        (tree->paused_at || tree->paused_for) && tree->timeout == tree->host->timing->ceiling;
    if (tree->outcome->ending == ENDING_TIMED_OUT)
        outcome_add_reason(tree->outcome, "it ran past its %s of %s%s",
                           by_pause ? "limit" : "timeout", duration_format(tree->timeout).text,
                           by_pause ? ", which under ceilings.timeout counts pauses" : "");
}

static int wait_ms(const struct tree *tree)
{
    if (tree->descendants.backlog)
        return 0;
    const int64_t deadline =
        MIN(MIN(tree->deadline, tree->held_until), MIN(tree->tick_at, tree->stop_again_at));
    if (deadline == UNBOUNDED)
        return -1;
    int64_t left = deadline - clock_monotonic_ms();
    return (int)MAX(0, MIN(left, INT_MAX));
}

static void notify_host(struct tree *tree, const struct pollfd *fds, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (fds[i].revents) {
            tree->host->ready(tree->host->context, tree, fds, count);
            return;
        }
    }
}

/* Output is held only for a moment, and only while one stream has all of it. */
static void review_held(struct tree *tree)
{
    struct capture *out = &tree->captures[STREAM_STDOUT], *err = &tree->captures[STREAM_STDERR];

    if (out->held && err->held && !(out->head && err->head)) {
        if (out->head + err->head == 0)
            return;
        const int64_t now = clock_monotonic_ms();
        tree->held_until = MIN(tree->held_until, now + HOLD_MS);
        if (now < tree->held_until)
            return;
    }
    capture_release(out);
    capture_release(err);
    tree->held_until = UNBOUNDED;
}

static void poll_once(struct tree *tree)
{
    struct pollfd fds[POLL_HOST + TREE_WATCH_MAX] = {
        [STREAM_STDOUT] = {.fd = tree->captures[STREAM_STDOUT].pipe, .events = POLLIN},
        [STREAM_STDERR] = {.fd = tree->captures[STREAM_STDERR].pipe, .events = POLLIN},
        [POLL_CHILDREN] = {.fd = tree->child_events, .events = POLLIN},
    };
    const struct tree_host *host = tree->host;
    size_t watched = host->watch ? host->watch(host->context, fds + POLL_HOST) : 0;

    poll(fds, POLL_HOST + watched, wait_ms(tree));
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        if (fds[stream].revents)
            capture_pump(&tree->captures[stream]);
    review_held(tree);
    if (fds[POLL_CHILDREN].revents || tree->descendants.backlog)
        reap(tree);
    notify_host(tree, fds + POLL_HOST, watched);
    review_timing(tree);
    check_deadline(tree);
    check_tick(tree);
}

static bool open_pipe(struct tree *tree, enum stream stream)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    tree->captures[stream].pipe = spawn_avoid_stdio(ends[0]);
    tree->writing_ends[stream] = spawn_avoid_stdio(ends[1]);
    return tree->captures[stream].pipe >= 0 && tree->writing_ends[stream] >= 0;
}

static bool start(struct tree *tree)
{
    const int terminal = tree->command->terminal;
    const bool merged = tree->command->merge_output || terminal;

    tree->child_events = descendants_begin(&tree->descendants, tree->host->dedicated);
    if (tree->child_events < 0) {
        outcome_add_reason(tree->outcome, "cannot watch processes: %s", strerror(errno));
        return false;
    }
    if (!open_pipe(tree, STREAM_STDOUT) || (!merged && !open_pipe(tree, STREAM_STDERR))) {
        outcome_add_reason(tree->outcome, "cannot make a pipe: %s", strerror(errno));
        return false;
    }
    const int out = terminal ? terminal : tree->writing_ends[STREAM_STDOUT];
    const int outputs[] = {out, merged ? out : tree->writing_ends[STREAM_STDERR]};
    tree->phase = PHASE_RUNNING;
    tree->began_at = clock_monotonic_ms();
    tree->deadline = time_after(tree->began_at, tree->timeout);
    tree->descendants.main = spawn_command(tree->command, tree->host, outputs, tree->outcome);
    tree->descendants.all_ended = !tree->descendants.main;
    review_timing(tree);
    return tree->descendants.main != 0;
}

static void finish_stream(struct tree *tree, enum stream stream)
{
    struct capture *capture = &tree->captures[stream];

    if (tree->outcome->left_running && capture->pipe >= 0)
        spawn_discarder(capture->pipe);
    tree->outcome->streams[stream] = capture_end(capture);
    if (capture->held && capture->head > 0) {
        tree->outcome->output_length = capture->head;
        memcpy(tree->outcome->output, capture->held, (size_t)capture->head);
    }
    close_pointee(&tree->writing_ends[stream]);
    if (capture->failure && tree->outcome->streams[stream].dropped > 0)
        outcome_add_reason(tree->outcome, "its %s was cut: %s",
                           stream == STREAM_STDOUT ? "stdout" : "stderr",
                           strerror(capture->failure));
}

void tree_run(const struct tree_command *command, const struct tree_host *host,
              struct outcome *outcome)
{
    struct tree tree = {
        .command = command,
        .host = host,
        .outcome = outcome,
        .captures = {capture_begin(host, STREAM_STDOUT, -1, command->max_output),
                     capture_begin(host, STREAM_STDERR, -1, command->max_output)},
        .writing_ends = {-1, -1},
        .held_until = UNBOUNDED,
        .timeout = command->timeout,
        .stop_again_at = UNBOUNDED,
        .tick_at = host->tick ? clock_monotonic_ms() + TREE_FIRST_TICK_MS : UNBOUNDED,
    };

    for (int stream = 0; stream < STREAM_COUNT; stream++)
        if (host->holds_short_output && command->max_output > SHORT_OUTPUT_BYTES)
            tree.captures[stream].held = tree.held[stream];

    *outcome = outcome_without_status(ENDING_NATURAL);
    if (!start(&tree))
        outcome->ending = ENDING_NOT_RUN;
    while (!tree.descendants.all_ended && !tree.unkillable && !outcome->left_running)
        poll_once(&tree);
    outcome->finished_at = clock_wall_ms();
    if (host->ended)
        host->ended(host->context, &tree);
    capture_drain(&tree.captures[STREAM_STDOUT]);
    capture_drain(&tree.captures[STREAM_STDERR]);
    review_held(&tree);
    finish_stream(&tree, STREAM_STDOUT);
    finish_stream(&tree, STREAM_STDERR);
    descendants_end(&tree.descendants);
}
