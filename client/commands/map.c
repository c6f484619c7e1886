#include <unistd.h>

#include "client/bulk/map_interrupt.h"
#include "client/bulk/map_loop.h"
#include "client/bulk/pattern_check.h"
#include "client/io/json.h"
#include "client/io/output.h"
#include "client/io/report.h"
#include "client/jobs/await.h"
#include "client/jobs/batch.h"
#include "client/jobs/summary.h"
#include "client/submit/submission.h"
#include "client/submit/submission_check.h"
#include "client/view/job.h"
#include "common/text.h"

static struct map_options {
    uint64_t given;
    int64_t null, wait, output, dry_run;
} options;

#define AT(member) .offset = offsetof(struct map_options, member)
static const struct field map_fields[] = {
    {"null", FIELD_BOOL, AT(null), .flag = '0', .help = "Items end in NUL, and are taken exactly"},
    {"wait", FIELD_BOOL, AT(wait), .help = "Wait for the jobs, and exit 1 unless all succeed"},
    {"output", FIELD_BOOL, AT(output),
     .help = "Wait, and print their output in input order instead of the batch's name"},
    {"dry_run", FIELD_BOOL, AT(dry_run), .help = "Print the commands and submit nothing"},
};

static int fault_code(const struct items *items)
{
    return items->unreadable ? EX_IOERR : EX_USAGE;
}

static void print_command(const struct job_spec *spec, const struct buffer *filled, bool json)
{
    bool has_line = field_given(spec, JOB_COMMAND);
    struct job_spec job = {.command = spec->command};
    *(has_line ? &job.args : &job.argv) = *filled;
    field_mark_given(&job, has_line ? JOB_ARGS : JOB_ARGV);
    if (has_line)
        field_mark_given(&job, JOB_COMMAND);
    AUTO_BUFFER struct buffer line = {0};
    if (json) {
        json_auto_t *object = json_object();
        fields_write_given(&job_fields, &job, object);
        output_append_json(&line, object);
    } else {
        AUTO_BUFFER struct buffer words = {0};
        job_spec_words(&job, &words);
        json_auto_t *array = json_words(&words);
        job_append_words(&line, array);
    }
    AUTO_BUFFER struct buffer safe = {0};
    if (output_is_terminal())
        text_escape(&safe, line.data, line.length);
    puts(safe.data ? safe.data : line.data);
}

static int dry_run(const struct job_spec *spec, const struct pattern *pattern, struct items *items,
                   bool json)
{
    AUTO_BUFFER struct buffer words = {0};
    for (long long number = 1; !items->ended;) {
        for (items_read(items); items->count > 0; items_drop(items, 1)) {
            pattern_fill(pattern, items_first(items), number++, &words);
            print_command(spec, &words, json);
        }
        output_flush();
    }
    if (items->faulty)
        report_die(fault_code(items), "%s", items->fault.message);
    return 0;
}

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

/* A mistake in the options must not leave an empty batch to hide the last one. */
static void check_options(struct bulk *bulk, const struct pattern *pattern)
{
    AUTO_BUFFER struct buffer job = {0};
    pattern_write_job(pattern, &pattern->words, &job);
    bulk_add(bulk, job.data, job.length);
    size_t index;
    struct error error;
    if (!bulk_check(bulk, &index, &error))
        report_die_of(&error);
}

/* With xargs and parallel, -j adds workers. Here it is only a limit. */
static void check_limit(const struct bulk *bulk)
{
    if (bulk_flags->limit < 2)
        return;
    const char *name =
        json_has(bulk->defaults, "pool") ? json_get_text(bulk->defaults, "pool") : DEFAULT_POOL;
    json_auto_t *pool = rpc_read(bulk->conn, "pool.get", json_pack("{ss}", "pool", name));
    if (json_get_int(pool, "max_size") < bulk_flags->limit)
        report_warning("-j does not add workers: the max_size of pool %s is %lld", name,
                       json_get_int(pool, "max_size"));
}

/* Says why not all the input became jobs, if so, and returns the exit code. */
static int report_stop(const struct bulk *bulk, const struct items *items)
{
    int code = bulk_report_result(bulk);
    if (bulk->taken == 0 && !bulk->stopped && !items->faulty)
        report_hint("there were no items on stdin, so batch %s got no job", bulk_batch(bulk));
    if (!bulk->stopped && !items->faulty)
        return code;
    bool full = bulk->stopped && bulk->refusal.reason == ERROR_REJECTED && !bulk_flags->block;
    report_note("%s", bulk->stopped ? bulk->refusal.message : items->fault.message);
    report_note("stopped after %lld item%s taken into batch %s%s", bulk->taken,
                bulk->taken == 1 ? " was" : "s were", bulk_batch(bulk),
                full ? "; --block waits for room" : "");
    return bulk->stopped ? code : fault_code(items);
}

static int await_batch(const struct map_loop *map, json_t *result)
{
    struct bulk *bulk = map->bulk;
    json_auto_t *selector = map_loop_selector(map);
    json_auto_t *summary = await_jobs(bulk->conn, map->pages, false, map->progress);
    summary_add_batch(bulk->conn, selector, summary);
    json_object_update(result, summary);
    return summary_report(bulk->conn, selector, map->pages, summary, map->progress);
}

static int submit_items(const struct invocation *invocation, const struct job_spec *spec,
                        const struct pattern *pattern, struct items *items)
{
    invocation->conn->holds_ids = true;
    struct bulk bulk = bulk_new(invocation->conn, spec);
    AUTO_FREE char *name = choose_name(spec);
    check_options(&bulk, pattern);
    check_limit(&bulk);
    bulk_open(&bulk, name);
    submission_check_program(spec);
    submission_report_start(spec);
    if (isatty(STDIN_FILENO))
        report_note("reading items from the terminal; end them with Ctrl-D");

    /* Output to the terminal, or through a pipe that may end there, would tear the bar. */
    struct progress progress =
        progress_new(options.output ? lseek(STDOUT_FILENO, 0, SEEK_CUR) >= 0 : options.wait);
    struct map_loop map = {items,
                           pattern,
                           &bulk,
                           &progress,
                           .print_output = options.output,
                           .waits = options.wait || options.output};
    map_interrupt_guard(&map);
    map_loop_run(&map);
    int code = report_stop(&bulk, items);
    if (!options.output && !invocation->json) {
        report_status(NULL);
        puts(bulk_batch(&bulk));
        output_flush();
        submission_check_stdout("the batch's name", "--output");
    }
    json_auto_t *result =
        json_pack("{ss sI sI sI}", "batch", bulk_batch(&bulk), "taken", bulk.taken, "discarded",
                  bulk.discarded, "evicted", bulk.evicted);
    int wait_code = map.waits ? await_batch(&map, result) : 0;
    if (invocation->json)
        output_json(result);
    output_flush();
    map_interrupt_guard(NULL);
    json_decref(map.pages);
    bulk_free(&bulk);
    return code ? code : map.cut ? EXIT_UNSUCCESSFUL : wait_code;
}

static int map_run(struct invocation *invocation)
{
    if (invocation->json && options.output)
        report_die(EX_USAGE, "map --output has no --json: its stdout is the jobs'");
    const struct job_spec *spec = submission_read(invocation);
    pattern_check(spec);
    struct pattern pattern = pattern_new(spec);
    struct items items = {.exact = options.null};
    int code = options.dry_run ? dry_run(spec, &pattern, &items, invocation->json)
                               : submit_items(invocation, spec, &pattern, &items);
    items_free(&items);
    buffer_free(&pattern.words);
    return code;
}

const struct command command_map = {
    .name = "map",
    ANY_OPERANDS(SUBMISSION_OPERANDS),
    .summary = "Queue a job for each line of stdin, as a batch",
    .details = "Prints the batch's name, which is -b or the program's, and a number.\n"
               "In the words, {} is the item, {.} it without its extension, {/} its last part,\n"
               "{//} its folder, {/.} its last part without the extension, and {#} its number.\n"
               "With none of them the item is appended. After -c LINE the item is \"$1\", and\n"
               "the ARGs follow it. No shell ever parses an item.\n"
               "While it waits on a terminal, Ctrl-C holds the jobs that have not started.\n",
    .examples = "find . -name '*.log' -print0 | poolctl map -0 -b zip --retries 2 gzip\n"
                "ls *.wav | poolctl map -j 4 --wait lame {} {.}.mp3\n"
                "poolctl map --output -c 'curl -s \"$1\" | wc -c' <urls.txt\n",
    .groups = {OPTION_GROUP("Options", map_fields, &options), &bulk_group, &submission_shared_group,
               &submission_env_group},
    .takes_command = true,
    .run = map_run,
};
