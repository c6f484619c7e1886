#include "client/map/dry_run.h"

#include "client/bulk/bulk.h"
#include "client/io/output.h"
#include "client/io/report.h"
#include "client/view/job.h"
#include "common/json.h"
#include "common/limits.h"
#include "common/pool_fields.h"
#include "common/text.h"

/* The job with its whole command. It borrows from both. */
static struct job_spec with_command(const struct job_spec *shared, const struct job_spec *job)
{
    struct job_spec whole = {.command = shared->command, .shell = shared->shell};
    if (field_given(shared, JOB_COMMAND))
        field_mark_given(&whole, JOB_COMMAND);
    if (field_given(shared, JOB_SHELL))
        field_mark_given(&whole, JOB_SHELL);
    fields_borrow(&job_fields, &whole, job);
    return whole;
}

static void write_json(const struct pattern *pattern, const struct job_spec *job,
                       struct buffer *text)
{
    const struct job_spec whole = with_command(pattern->spec, job);
    json_auto_t *object = json_object();
    fields_write_given(&job_fields, &whole, object);
    output_append_json(text, object);
}

static void write_command(const struct pattern *pattern, const struct job_spec *job,
                          struct buffer *text)
{
    const struct job_spec whole = with_command(pattern->spec, job);
    AUTO_BUFFER struct buffer words = {0};
    job_spec_words(&whole, &words);
    json_auto_t *array = json_words(&words);
    job_append_words(text, array);
}

static void print_line(const char *line)
{
    AUTO_BUFFER struct buffer safe = {0};
    if (output_is_terminal())
        text_escape(&safe, line, strlen(line));
    puts(safe.data ? safe.data : line);
}

void dry_run_print(struct feed *feed, bool json)
{
    feed->write = json ? write_json : write_command;
    feed_begin(feed, (size_t)(bulk_flags->limit ? bulk_flags->limit : pool_cpu_count()));
    while (!feed->ended) {
        feed_advance(feed, LIMIT_BULK_JOBS, NULL);
        const bool is_drained = feed->jobs.count == 0;
        for (struct row job; rows_take(&feed->jobs, &job);)
            print_line(job.words.data);
        output_flush();
        if (is_drained && feed_input(feed) >= 0)
            feed_read(feed);
    }
    if (feed->fault.code)
        report_die(feed->fault.code, "%s", feed->fault.error.message);
}
