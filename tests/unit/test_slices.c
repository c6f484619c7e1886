/* Long work under a fake clock: where a slice ends, and what may happen before the next. */
#include "daemon/engine/jobs.h"
#include "daemon/engine/links.h"
#include "daemon/engine/prune.h"
#include "daemon/engine/task.h"
#include "daemon/engine/watch.h"
#include "tests/unit/run.h"

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-function"
#include "tests/unit/engine_rig.h"
#pragma GCC diagnostic pop

#define PARENTS 20
#define CHILD (PARENTS + 1)
#define WHOLE_SLICE 5

static struct buffer trace;

static void open_with_held(int count)
{
    open_rig("{}\n");
    for (int i = 0; i < count; i++)
        submit("\"hold\": true");
}

static void close_all(void)
{
    buffer_free(&trace);
    close_rig();
}

static void cancel(int64_t job)
{
    ck_assert(jobs_apply_to(job, EVENT_CANCEL, &(struct event_details){.reason = "asked"}));
}

static const char *state_of(int64_t job)
{
    enum job_state state;
    return store_job_state(engine->store, job, ANY_USER, &state) ? state_name(state) : "pruned";
}

static void spend_3_ms_on(int64_t job)
{
    buffer_printf(&trace, "%lld ", (long long)job);
    elapsed_ms += 3;
}

/* The jobs that time was spent on, with a bar after each turn. */
static const char *trace_turns(void)
{
    while (tasks_pending()) {
        turn();
        buffer_printf(&trace, "| ");
    }
    return buffer_text(&trace);
}

static bool visit_slowly(UNUSED struct sweep *sweep, const struct match *match)
{
    spend_3_ms_on(match->id);
    return true;
}

START_TEST(a_sweep_stops_when_its_slice_is_over_and_goes_on_from_there)
{
    struct sweep sweep = {.selector = SELECTOR_ALL, .visit = visit_slowly};
    open_with_held(5);
    sweep_init(&sweep);
    sweep.scan.newest_first = _i;
    task_start(&sweep.task);
    ck_assert_str_eq(trace_turns(), _i ? "5 4 | 3 2 | 1 | " : "1 2 | 3 4 | 5 | ");
}

static void on_change_slowly(UNUSED struct watch *watch, const struct job *job,
                             UNUSED enum job_state from)
{
    spend_3_ms_on(job->id);
}

START_TEST(so_does_a_cascade)
{
    struct watch watch = {.changed = on_change_slowly};
    open_with_held(1);
    for (int i = 0; i < 5; i++)
        submit("\"after\": [1]");
    cancel(1);
    watch_add(&watch);
    ck_assert_str_eq(trace_turns(), "2 3 | 4 5 | 6 | ");
    ck_assert_str_eq(states(), "cancelled skipped skipped skipped skipped skipped");
    watch_remove(&watch);
}

static bool submit_late(UNUSED struct task *task)
{
    elapsed_ms += WHOLE_SLICE;
    offer_job("\"after\": [\"1-20\"]");
    return false;
}

/* The child is submitted with no time left, so that most of its edges are unlinked. */
static void open_with_unlinked_child(void)
{
    struct task task = {.step = submit_late};
    open_with_held(PARENTS);
    task_start(&task);
    turn();
    ck_assert(links_are_being_added());
}

START_TEST(unlinked_edges_are_read_like_the_others)
{
    struct edge_list edges = {0};
    open_with_unlinked_child();
    store_edges_to(engine->store, CHILD, 1U << EDGE_PENDING, SIZE_MAX, &edges);
    ck_assert_uint_eq(edges.count, PARENTS);
    for (size_t i = 0; i < edges.count; i++)
        ck_assert_int_eq(edges.items[i].parent, (int64_t)i + 1);
    edge_list_free(&edges);
}

START_TEST(the_end_of_an_unlinked_parent_reaches_the_child_after_a_crash)
{
    struct error error;
    open_with_unlinked_child();
    cancel(PARENTS);
    ck_assert(engine_commit(true, &error));
    ck_assert_str_eq(state_of(CHILD), "waiting");
    close_engine();
    start_engine();
    ck_assert_str_eq(state_of(CHILD), "skipped");
}

static void prune(int64_t id)
{
    AUTO_JOB struct job job = {0};
    ck_assert(store_job_load(engine->store, id, &job) && prune_job(&(struct pruning){0}, &job));
}

START_TEST(parents_that_are_looked_up_follow_an_end_and_a_prune)
{
    char words[] = "1-3";
    struct job job = {.id = 4, .spec.after = {words, sizeof(words)}};
    struct parents parents = {0};
    struct error error;
    open_with_held(3);
    job.uid = engine->account.uid;
    ck_assert(!parents_look_up(&parents, &job.spec, job.uid, (struct siblings){0}));
    cancel(2);
    ck_assert(parents_resolve(&parents, &job, (struct siblings){0}, &error));
    ck_assert(job.pending_edges == 2 && job.broken_edges == 1);
    prune(2);
    ck_assert(!parents_resolve(&parents, &job, (struct siblings){0}, &error));
    ck_assert_str_eq(error.message, "after: there is no job 2");
    parents_free(&parents);
}

int main(void)
{
    Suite *suite = suite_create("slices");
    TCase *tests = tcase_create("traces");

    tcase_add_checked_fixture(tests, NULL, close_all);
    tcase_add_loop_test(tests, a_sweep_stops_when_its_slice_is_over_and_goes_on_from_there, 0, 2);
    tcase_add_test(tests, so_does_a_cascade);
    tcase_add_test(tests, unlinked_edges_are_read_like_the_others);
    tcase_add_test(tests, the_end_of_an_unlinked_parent_reaches_the_child_after_a_crash);
    tcase_add_test(tests, parents_that_are_looked_up_follow_an_end_and_a_prune);
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
