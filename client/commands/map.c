#include <sys/param.h>
#include <unistd.h>

#include "client/io/json.h"
#include "client/io/output.h"
#include "client/io/report.h"
#include "client/jobs/await.h"
#include "client/jobs/batch.h"
#include "client/jobs/selector.h"
#include "client/jobs/summary.h"
#include "client/map/dry_run.h"
#include "client/map/map_interrupt.h"
#include "client/map/map_loop.h"
#include "client/map/options.h"
#include "client/map/pattern_check.h"
#include "client/submit/submission.h"
#include "client/submit/submission_check.h"

static char *choose_name(const struct job_spec *spec)
{
    if (field_given(spec, JOB_BATCH))
        return xstrdup(buffer_text(&spec->batch));
    const char *line = buffer_text(&spec->command);
    line += strspn(line, " \t\n(");
    AUTO_FREE char *first = xasprintf("%.*s", (int)strcspn(line, " \t\n;|&<>"), line);
    const char *program = *first ? first : buffer_text(&spec->argv);
    return batch_name_from(strpbrk(program, "{$=") ? "" : program, "map");
}

static void write_job(UNUSED const struct pattern *pattern, const struct job_spec *job,
                      struct buffer *text)
{
    json_auto_t *object = json_object();
    fields_write_given(&job_fields, job, object);
    json_append(text, object);
}

static bool passes_check(struct bulk *bulk, bool with_items, struct error *error)
{
    AUTO_FREE char *job = xasprintf(
        "{%s%s}", json_has(bulk->defaults, "command") ? "\"args\":[]" : "\"argv\":[\"x\"]",
        with_items ? ",\"items\":\"0\"" : "");
    bulk_add(bulk, job, strlen(job));
    return bulk_check(bulk, &(size_t){0}, error);
}

/* A mistake in the options must not leave an empty batch to hide the last one. Returns whether the
 * daemon takes `items`: one that has not been restarted since an upgrade may not. */
static bool check_options(struct bulk *bulk)
{
    struct error error;
    if (passes_check(bulk, true, &error))
        return true;
    if (!passes_check(bulk, false, &error))
        report_die_of(&error);
    if (map_flags->resume || map_flags->pipe)
        report_die(
            EX_UNAVAILABLE,
            "the running daemon is too old for --resume and --pipe; see `poolctl daemon restart`");
    return false;
}

/* How many of the jobs run at once. With xargs and parallel, -j adds workers. Here it is only a
 * limit. */
static size_t find_width(const struct bulk *bulk)
{
    if (bulk_flags->limit < 2 && !map_flags->fill && !map_flags->pipe && !map_flags->unordered)
        return 1;
    const char *name =
        json_has(bulk->defaults, "pool") ? json_get_text(bulk->defaults, "pool") : DEFAULT_POOL;
    json_auto_t *pool = rpc_read(bulk->conn, "pool.get", json_pack("{ss}", "pool", name));
    const json_int_t size = json_get_int(pool, "max_size");
    if (size < bulk_flags->limit)
        report_warning("-j does not add workers: the max_size of pool %s is %lld", name, size);
    return (size_t)MAX(bulk->limit ? MIN(bulk->limit, size) : size, 1);
}

/* Returns the ids of the jobs that an earlier `map` left unfinished. */
static json_t *open_batch(struct bulk *bulk, struct feed *feed)
{
    const struct job_spec *spec = feed->pattern->spec;
    AUTO_FREE char *name = choose_name(spec);
    bulk->blocks = map_flags->pipe;
    bulk->joins = map_flags->resume && resume_finds_batch(bulk->conn, name);
    if (bulk->joins)
        feed->dropped = resume_drop_failures(bulk->conn, name);
    bulk_open(bulk, name);
    if (!bulk->joins)
        return json_array();
    feed->done = resume_read_items(bulk->conn, bulk_batch(bulk));
    json_auto_t *unfinished =
        json_pack("{ss s[s]}", "batch", bulk_batch(bulk), "state", "unfinished");
    json_t *pages = selector_pages(bulk->conn, unfinished);
    if (!spec->hold)
        resume_release(bulk->conn, bulk_batch(bulk));
    return pages;
}

static void report_resume(const struct bulk *bulk, const struct feed *feed, const char *unit)
{
    if (feed->skipped)
        report_note("skipped %lld %s%s that batch %s has done or is doing%s", feed->skipped, unit,
                    report_plural(feed->skipped), bulk_batch(bulk),
                    map_flags->output ? "; the output of those that were done is left out" : "");
    if (feed->skipped && !field_given(feed->pattern->spec, JOB_BATCH))
        report_hint("--resume goes by the items and the program's name alone; give other work its "
                    "own -b NAME");
    if (feed->dropped > bulk->taken && (bulk->taken == 0 || !map_options_group_items()))
        report_warning("%lld unsuccessful job%s left batch %s, and only %lld took the place; the "
                       "batch no longer counts the rest",
                       feed->dropped, report_plural(feed->dropped), bulk_batch(bulk), bulk->taken);
}

/* Says why not all the input became jobs, if so, and returns the exit code. */
static int report_stop(const struct bulk *bulk, const struct feed *feed)
{
    const char *unit = map_flags->pipe ? "block" : "item";
    int code = bulk_report_result(bulk);
    report_resume(bulk, feed, unit);
    if (bulk->taken == 0 && !feed->skipped && !bulk->stopped && !feed->fault.code)
        report_hint("there were no items %s, so batch %s got no job",
                    feed->product->named ? "in a source" : "on stdin", bulk_batch(bulk));
    if (!bulk->stopped && !feed->fault.code)
        return code;
    bool full = bulk->stopped && bulk->refusal.reason == ERROR_REJECTED && !bulk_flags->block &&
                !bulk->blocks;
    report_note("%s", bulk->stopped ? bulk->refusal.message : feed->fault.error.message);
    report_note("stopped after %lld %s%s taken into batch %s%s", bulk->taken,
                map_options_group_items() ? "job" : unit, bulk->taken == 1 ? " was" : "s were",
                bulk_batch(bulk), full && !bulk->halted ? "; --block waits for room" : "");
    return bulk->stopped ? code : feed->fault.code;
}

static int await_batch(const struct map_loop *map, json_t *result)
{
    struct conn *conn = map->bulk->conn;
    json_auto_t *selector = map_loop_selector(map);
    json_auto_t *pages =
        map->bulk->joins ? selector_pages(conn, selector) : json_incref(map->pages);
    json_auto_t *summary = await_jobs(conn, pages, false, map->progress);
    summary_add_batch(conn, selector, summary);
    json_object_update(result, summary);
    if (map_flags->pipe)
        summary_set_retry_advice("repeat the pipeline with --resume");
    return summary_report(conn, selector, pages, summary, map->progress);
}

static int finish(const struct map_loop *map, bool json)
{
    const struct bulk *bulk = map->bulk;
    int code = report_stop(bulk, map->feed);
    if (!map_flags->output && !json) {
        report_status(NULL);
        puts(bulk_batch(bulk));
        output_flush();
        submission_check_stdout("the batch's name", "--output");
    }
    json_auto_t *result =
        json_pack("{ss sI sI sI}", "batch", bulk_batch(bulk), "taken", bulk->taken, "discarded",
                  bulk->discarded, "evicted", bulk->evicted);
    if (map_flags->resume)
        json_set_int(result, "skipped", map->feed->skipped);
    int wait_code = map->waits ? await_batch(map, result) : 0;
    if (json)
        output_json(result);
    output_flush();
    return code ? code : map->cut ? EXIT_UNSUCCESSFUL : wait_code;
}

static int submit_jobs(const struct invocation *invocation, struct feed *feed)
{
    const struct job_spec *spec = feed->pattern->spec;
    invocation->conn->holds_ids = true;
    struct bulk bulk = bulk_new(invocation->conn, spec);
    feed->write = write_job;
    feed->records_items = check_options(&bulk);
    struct map_loop map = {feed, &bulk, .waits = map_flags->wait || map_flags->output,
                           .pages = open_batch(&bulk, feed)};
    map.width = find_width(&bulk);
    feed_begin(feed, map.width);
    submission_check_program(spec);
    submission_report_start(spec);

    /* Output to the terminal, or through a pipe that may end there, would tear the bar. */
    struct progress progress =
        progress_new(map_flags->output ? lseek(STDOUT_FILENO, 0, SEEK_CUR) >= 0 : map_flags->wait);
    map.progress = &progress;
    map_interrupt_guard(&map);
    map_loop_run(&map);
    const int code = finish(&map, invocation->json);
    map_interrupt_guard(NULL);
    map_loop_free(&map);
    bulk_free(&bulk);
    return code;
}

static int rehearse(const struct invocation *invocation, struct feed *feed)
{
    AUTO_FREE char *name = choose_name(feed->pattern->spec);
    if (map_flags->resume && resume_finds_batch(invocation->conn, name))
        feed->done = resume_read_items(invocation->conn, name);
    dry_run_print(feed, invocation->json);
    return 0;
}

static int map_run(struct invocation *invocation)
{
    struct product product = product_new(invocation);
    map_options_check(invocation);
    AUTO_BUFFER struct buffer text = {0};
    pattern_append_text(invocation, &text);
    struct pattern pattern = pattern_read(invocation, product_begin(&product, &text));
    if (!product_lacks_columns(&product))
        pattern_check(&pattern, &text);
    struct feed feed = {&product, .pattern = &pattern};
    const int code =
        map_flags->dry_run ? rehearse(invocation, &feed) : submit_jobs(invocation, &feed);
    feed_free(&feed);
    pattern_free(&pattern);
    product_free(&product);
    return code;
}

const struct command command_map = {
    .name = "map",
    .topic = TOPIC_MANY,
    ANY_OPERANDS(SUBMISSION_OPERANDS " [::: WORD... | :::: FILE...]..."),
    .summary = "Queue a job for each line of stdin, or other item, as a batch",
    .details = "Prints the batch's name, which is -b or the program's, and a number.\n"
               "The items are the lines of stdin, the words after :::, or the lines of the\n"
               "files after ::::. Several sources give every combination; :::+ and ::::+ pair.\n"
               "{} is the item, {.} it without its extension, {/} its last part, {//} its\n"
               "folder, and {/.} its last part without the extension. {1}, {2/.} or {name} is\n"
               "one source or column, {#} the job's number and {%} its slot. With none of them\n"
               "the item is appended. They work in --name, --cwd, --env and a -c LINE, unless\n"
               "that has \"$1\" for the item. map gives no item to a shell as code.\n"
               "While it waits on a terminal, Ctrl-C holds the jobs that have not started.\n",
    .examples = "poolctl map -b nightly --resume gzip ::: *.log\n"
                "find . -name '*.wav' -print0 | poolctl map -0 --wait lame {} {.}.mp3\n"
                "poolctl map --output ./fit --rate {1} --seed {2} ::: 0.1 0.01 ::: 1 2 3\n"
                "poolctl map --csv --header -c 'align {reads} >{sample}.bam' <samples.csv\n"
                "zcat big.gz | poolctl map --pipe --block-size 10M --output grep -c needle\n",
    .groups = {&map_group, &bulk_group, &submission_shared_group, &submission_env_group},
    .takes_command = true,
    .run = map_run,
};
