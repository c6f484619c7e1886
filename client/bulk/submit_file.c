/* The file is checked here, then by the daemon, and only then is a batch opened. The jobs go in an
 * order in which each follows those it depends on, which it names by id or, within one request, by
 * position. */
#include "client/bulk/submit_file.h"

#include "client/bulk/bulk.h"
#include "client/bulk/job_graph.h"
#include "client/io/json.h"
#include "client/io/output.h"
#include "client/io/report.h"
#include "client/jobs/batch.h"
#include "client/submit/submission.h"

struct plan {
    struct job_file file;
    const size_t *order; /* indexes of jobs */
    size_t *positions;   /* the inverse of `order` */
    struct bulk bulk;
};

/* `first` is the position of the request's first job. With SIZE_MAX, dependencies on the file's own
 * jobs are left out. */
static json_t *write_list(const struct plan *plan, const json_t *list, size_t first)
{
    json_t *refs = json_array();
    ARRAY_FOREACH (ref, list) {
        size_t target = job_graph_target(ref);
        if (target == SIZE_MAX)
            json_array_append(refs, ref);
        else if (plan->file.jobs[target].id)
            json_array_append_new(refs, json_integer(plan->file.jobs[target].id));
        else if (first != SIZE_MAX)
            json_array_append_new(refs, json_sprintf("#%zu", plan->positions[target] - first));
    }
    return refs;
}

static bool add_job(struct plan *plan, const struct file_job *job, size_t first)
{
    const char *text = plan->file.texts.data + job->text;
    AUTO_BUFFER struct buffer json = {0};
    buffer_append(&json, text, strlen(text) - 1); /* up to its closing brace */
    for (size_t i = 0; i < JOB_FILE_LISTS; i++) {
        if (!job->lists[i])
            continue;
        json_auto_t *refs = write_list(plan, job->lists[i], first);
        buffer_printf(&json, ",\"%s\":", job_file_lists[i]);
        json_append(&json, refs);
    }
    buffer_append(&json, "}", 1);
    return bulk_add(&plan->bulk, json.data, json.length);
}

static void check_with_daemon(struct plan *plan)
{
    struct job_file *file = &plan->file;
    json_auto_t *pins = json_object();
    for (size_t i = 0; i < file->count; i++)
        for (size_t list = 0; list < JOB_FILE_LISTS; list++)
            bulk_pin(plan->bulk.conn, file->jobs[i].lists[list], pins);
    for (size_t first = 0; first < file->count;) {
        size_t count = 0, index;
        while (first + count < file->count && add_job(plan, &file->jobs[first + count], SIZE_MAX))
            count++;
        struct error error;
        if (bulk_check(&plan->bulk, &index, &error)) {
            first += count;
            continue;
        }
        /* A job that is too large for a request is alone in it. */
        if (index >= count && (count > 1 || error.reason != ERROR_TOO_LARGE))
            report_die_of(&error);
        first += index < count ? index : 0;
        job_file_report(file, file->jobs[first++].line, &error);
    }
    job_file_die_of_problems(file);
}

static void send_jobs(struct plan *plan)
{
    struct file_job *jobs = plan->file.jobs;
    struct bulk *bulk = &plan->bulk;
    for (size_t first = 0; first < plan->file.count && !bulk->stopped;) {
        for (size_t at = first; at < plan->file.count; at++)
            if (!add_job(plan, &jobs[plan->order[at]], first))
                break;
        AUTO_CALL struct call call = bulk_submit_call(bulk);
        rpc_finish(bulk->conn, &call);
        const json_t *ids = bulk_take(bulk, &call);
        for (size_t i = 0; i < json_array_size(ids); i++)
            jobs[plan->order[first++]].id = json_int_at(ids, i);
    }
}

static void print_ids(const struct plan *plan, bool json)
{
    json_auto_t *ids = json_array();
    for (size_t i = 0; i < plan->file.count; i++) {
        json_int_t id = plan->file.jobs[i].id;
        if (json)
            json_array_append_new(ids, id ? json_integer(id) : json_null());
        else if (id)
            printf("%lld\n", id);
    }
    json_auto_t *result = json_pack("{ss sO}", "batch", bulk_batch(&plan->bulk), "ids", ids);
    if (json)
        output_json(result);
    output_flush();
}

static int report_result(const struct plan *plan)
{
    const struct bulk *bulk = &plan->bulk;
    int code = bulk_report_result(bulk);
    if (!bulk->stopped) {
        AUTO_FREE char *found =
            xasprintf(", of which %lld had been submitted before, by their keys", bulk->existing);
        report_note("%lld job%s in batch %s%s", bulk->taken, report_plural(bulk->taken),
                    bulk_batch(bulk), bulk->existing ? found : "");
        return code;
    }
    report_note("%s:%zu: %s", plan->file.label, plan->file.jobs[plan->order[bulk->taken]].line,
                bulk->refusal.message);
    report_note("stopped after %lld of %zu jobs were taken into batch %s", bulk->taken,
                plan->file.count, bulk_batch(bulk));
    return code;
}

static void check_flags(const struct invocation *invocation, const char *path)
{
    if (invocation->operand_count > 0 || field_given(submission_flags, JOB_COMMAND))
        report_die(EX_USAGE, "--file takes no command: each job in the file has its own");
    if (field_given(submission_flags, JOB_KEY))
        report_die(EX_USAGE, "--key names one job; put a key on each job in the file");
    if (field_given(submission_flags, JOB_STDIN) && strcmp(path, "-") == 0)
        report_die(EX_USAGE, "stdin cannot be both the file and the jobs' input");
}

int submit_file(struct invocation *invocation, const char *path)
{
    check_flags(invocation, path);
    const struct job_spec *defaults = submission_read_defaults(invocation->conn);
    struct plan plan;
    job_file_read(&plan.file, path);
    AUTO_FREE size_t *order = job_graph_sort(invocation->conn, &plan.file);
    job_file_die_of_problems(&plan.file);
    AUTO_FREE size_t *positions = xcalloc(plan.file.count + 1, sizeof *positions);
    for (size_t i = 0; i < plan.file.count; i++)
        positions[order[i]] = i;
    plan.order = order;
    plan.positions = positions;

    plan.bulk = bulk_new(invocation->conn, defaults);
    check_with_daemon(&plan);
    AUTO_FREE char *stem = batch_name_from(strncmp(path, "/dev/", 5) == 0 ? "" : path, "jobs");
    bulk_open(&plan.bulk, field_given(defaults, JOB_BATCH) ? buffer_text(&defaults->batch) : stem);
    send_jobs(&plan);
    submission_report_start(defaults);
    print_ids(&plan, invocation->json);
    int code = report_result(&plan);
    bulk_free(&plan.bulk);
    job_file_free(&plan.file);
    return code;
}
