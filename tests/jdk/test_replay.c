/* Replays against the core what a real ThreadPoolExecutor did. $POOLD_TRACES names the file. */
#include <jansson.h>
#include <string.h>

#include "tests/unit/pool_rig.h"

static const char *const policies[] = {
    [POLICY_ABORT] = "abort",
    [POLICY_CALLER_RUNS] = "caller-runs",
    [POLICY_DISCARD] = "discard",
    [POLICY_DISCARD_OLDEST] = "discard-oldest",
};

static const char *const verdicts[] = {
    [VERDICT_ACCEPTED] = "accepted",   [VERDICT_REJECTED] = "rejected",
    [VERDICT_DISCARDED] = "discarded", [VERDICT_CALLER_RUNS] = "caller-runs",
    [VERDICT_BLOCKED] = "blocked",
};

static int64_t number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static bool says(const json_t *object, const char *key, const char *text)
{
    return strcmp(json_string_value(json_object_get(object, key)), text) == 0;
}

static struct pool_rules rules_of(const json_t *pool)
{
    struct pool_rules rules = {
        .core_size = number(pool, "core_size"),
        .max_size = number(pool, "max_size"),
        .keep_alive = POOL_NEVER,
        .capacity = number(pool, "queue_capacity"),
    };
    if (rules.capacity == 0 && !says(pool, "queue", "direct"))
        rules.capacity = UNBOUNDED;
    while (!says(pool, "rejection", policies[rules.policy]))
        REQUIRE(++rules.policy <= POLICY_DISCARD_OLDEST);
    return rules;
}

static json_t *running_jobs(const struct rig *rig)
{
    json_t *jobs = json_array();
    for (int64_t job = 1; job <= rig->last_job; job++)
        if (rig_worker_of(rig, job))
            json_array_append_new(jobs, json_integer(job));
    return jobs;
}

static json_t *queued_jobs(const struct rig *rig)
{
    json_t *jobs = json_array();
    for (struct ticket at = rig_head(rig); at.id; at = dispatcher_after(rig->pool.dispatcher, at))
        json_array_append_new(jobs, json_integer(at.id));
    return jobs;
}

static json_t *submit(struct rig *rig, const json_t *step)
{
    const enum verdict verdict = rig_submit(rig, (int32_t)number(step, "priority"));
    REQUIRE(rig->last_job == number(step, "job"));
    json_t *evicted = rig->evicted ? json_pack("[I]", (json_int_t)rig->evicted) : json_array();
    return json_pack("{ss so}", "outcome", verdicts[verdict], "evicted", evicted);
}

/* Cancelling the jobs is the part of the pool's owner. */
static json_t *shutdown_now(struct rig *rig)
{
    rig_shut_down(rig, SHUTDOWN_NOW);
    json_t *drained = queued_jobs(rig);
    while (rig_head(rig).id)
        dispatcher_remove(rig->pool.dispatcher, rig_head(rig));
    for (int64_t job = 1; job <= rig->last_job; job++)
        if (rig_worker_of(rig, job))
            rig_finish(rig, job);
    return json_pack("{so}", "drained", drained);
}

/* Returns what the step itself answered. */
static json_t *perform(struct rig *rig, const json_t *step)
{
    if (says(step, "op", "submit"))
        return submit(rig, step);
    if (says(step, "op", "shutdown_now"))
        return shutdown_now(rig);
    if (says(step, "op", "finish"))
        rig_finish(rig, number(step, "job"));
    else if (says(step, "op", "resize"))
        rig_resize(rig, number(step, "core_size"), number(step, "max_size"));
    else if (says(step, "op", "prestart"))
        rig_prestart(rig);
    else if (says(step, "op", "shutdown"))
        rig_shut_down(rig, SHUTDOWN_ORDERLY);
    else
        ck_abort_msg("unknown step %s", json_dumps(step, 0));
    return json_object();
}

static json_t *observe(const struct rig *rig)
{
    const struct pool *pool = &rig->pool;
    return json_pack(
        "{so so sI sI sI ss}", "running", running_jobs(rig), "queued", queued_jobs(rig), "workers",
        (json_int_t)pool->workers, "largest", (json_int_t)pool->counters.largest, "completed",
        (json_int_t)pool->counters.completed, "state", pool_state_name(pool_state(pool)));
}

static size_t replay(const json_t *scenario)
{
    struct rig rig;
    size_t index;
    const json_t *step;

    rig_open(&rig, rules_of(json_object_get(scenario, "pool")));
    json_array_foreach (json_object_get(scenario, "steps"), index, step) {
        json_auto_t *seen = perform(&rig, step);
        json_object_update_new(seen, observe(&rig));
        if (!json_equal(seen, json_object_get(step, "expect")))
            ck_abort_msg("%s, step %zu: %s gave %s",
                         json_string_value(json_object_get(scenario, "name")), index + 1,
                         json_dumps(step, 0), json_dumps(seen, 0));
    }
    rig_close(&rig);
    return index;
}

START_TEST(every_step_matches)
{
    const char *path = getenv("POOLD_TRACES");
    FILE *file = fopen(path ? path : "tests/jdk/traces.jsonl", "re");
    char *line = NULL;
    size_t size = 0, steps = 0;

    ck_assert_msg(file, "cannot open the traces");
    while (getline(&line, &size, file) > 0) {
        if (!line[strspn(line, " \r\n")])
            continue;
        json_error_t error;
        json_auto_t *scenario = json_loads(line, 0, &error);
        ck_assert_msg(scenario, "%s", error.text);
        steps += replay(scenario);
    }
    free(line);
    fclose(file);
    ck_assert_uint_gt(steps, 0);
}

int main(void)
{
    Suite *suite = suite_create("jdk");
    TCase *tests = tcase_create("replay");

    tcase_add_test(tests, every_step_matches);
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
