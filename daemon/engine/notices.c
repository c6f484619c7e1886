#include "daemon/engine/notices.h"

#include <sys/param.h>

#include "common/clock.h"
#include "common/env.h"
#include "common/text.h"
#include "daemon/engine/batches.h"
#include "daemon/engine/job_logs.h"
#include "daemon/engine/mail.h"
#include "daemon/engine/notice_queue.h"
#include "daemon/engine/users.h"

#define TITLE_BYTES 60
#define COMMAND_BYTES 1000
/* So long a batch must have had nothing to do, since a script may be adding jobs one by one. */
#define BATCH_QUIET_MS 1000

/* What has happened. */
struct news {
    struct subject subject;
    const struct job *job; /* gives the user, the directory, the environment and the output */
    const char *state;
    int64_t exit_code; /* -1 for none */
    bool has_output, recovered;
    struct buffer summary;
};

static bool is_wanted(const struct notice_spec *wishes, enum notice_field channel,
                      const struct news *news)
{
    const char *result = strcmp(news->state, "succeeded") == 0 ? "success" : "failure";
    return notice_spec_wants(wishes, channel,
                             news->subject.kind == SUBJECT_SCHEDULE ? "missed" : result) ||
           (news->has_output && notice_spec_wants(wishes, channel, "output")) ||
           (news->recovered && notice_spec_wants(wishes, channel, "recovery"));
}

static int64_t output_size(const struct job *job, enum stream stream)
{
    AUTO_JOB_LOG struct job_log log = job_log_find(job, job->latest.number, stream);
    return job_log_size(&log);
}

/* stdout and then stderr. Each gets half of the room, or what the other leaves. */
static void append_output(const struct job *job, struct buffer *out)
{
    const int64_t sizes[] = {output_size(job, STREAM_STDOUT), output_size(job, STREAM_STDERR)};
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++) {
        AUTO_JOB_LOG struct job_log log = job_log_find(job, job->latest.number, stream);
        const int64_t room =
            LIMIT_NOTICE_OUTPUT_BYTES - MIN(sizes[!stream], LIMIT_NOTICE_OUTPUT_BYTES / 2);
        if (sizes[stream] > room)
            buffer_printf(out, "[the first %lld bytes are left out]\n",
                          (long long)(sizes[stream] - room));
        job_log_read(&log, MAX(sizes[stream] - room, 0), (size_t)room, out);
    }
}

static void add_number(struct buffer *variables, const char *name, bool known, int64_t number)
{
    if (known)
        env_add_number(variables, name, number);
    else
        env_add(variables, name, "");
}

static void add_variables(const struct news *news, const char *summary, struct buffer *variables)
{
    const struct job *job = news->job;
    const struct batch *batch = store_batch(engine->store, job->batch);
    add_number(variables, "POOLD_JOB_ID", job->id, job->id);
    add_number(variables, "POOLD_EXIT_CODE", news->exit_code >= 0, news->exit_code);
    env_add(variables, "POOLD_STATE", news->state);
    env_add(variables, "POOLD_SUMMARY", summary);
    env_add(variables, "POOLD_NAME", buffer_text(&job->spec.name));
    env_add(variables, "POOLD_BATCH", batch ? batch->name : "");
    env_add(variables, "POOLD_POOL", buffer_text(&job->spec.pool));
}

/* It borrows from the job. Under another user's name a job has only that user's login environment,
 * and so has its notice. */
static struct notice draft_notice(const struct news *news)
{
    static const enum job_field borrowed[] = {JOB_POOL, JOB_UMASK, JOB_ENV_FILE, JOB_COMMAND};
    const struct job *job = news->job;
    const struct hosted_pool *pool = pools_find(buffer_text(&job->spec.pool));
    const struct buffer *run_as = pool ? users_run_as(pool, job) : &job->run_as;
    struct notice notice = {
        .subject = news->subject,
        .uid = job->uid,
        .due_at = clock_wall_ms() + (news->subject.kind == SUBJECT_BATCH ? BATCH_QUIET_MS : 0),
        .blobs = {run_as->length ? 0 : job->blobs.base_env, job->blobs.env},
        .run_as = *run_as,
        .spec = {.pool = job->spec.pool,
                 .cwd = job->spec.cwd,
                 .umask = job->spec.umask,
                 .base_env = run_as->length ? (struct buffer){0} : job->spec.base_env,
                 .env = job->spec.env,
                 .env_file = job->spec.env_file},
    };
    for (size_t i = 0; i < COUNT_OF(borrowed); i++)
        field_mark_given(&notice.spec, borrowed[i]);
    if (field_given(&job->spec, JOB_CWD))
        field_mark_given(&notice.spec, JOB_CWD);
    return notice;
}

static void append_command(const struct job_spec *spec, struct buffer *out)
{
    AUTO_BUFFER struct buffer line = {0};
    buffer_set_text(&line, buffer_text(&spec->command));
    WORDS_FOREACH (word, &spec->argv)
        buffer_printf(&line, "%s%s", line.length ? " " : "", word);
    buffer_append(out, line.data, MIN(line.length, COMMAND_BYTES));
}

static void owe_mail(struct notice notice, const struct news *news, const struct buffer *to,
                     const char *summary)
{
    AUTO_JOB struct job stored = {.blobs.env = notice.blobs.env};
    store_job_load_blobs(engine->store, &stored);
    const struct buffer *env = notice.blobs.env ? &stored.spec.env : &notice.spec.env;
    AUTO_BUFFER struct buffer command = {0}, body = {0};
    append_command(&news->job->spec, &command);
    buffer_printf(&body, "%s\ntime: %s\ncommand: ", summary, time_format(clock_wall_ms()).text);
    text_escape(&body, command.data, command.length);
    buffer_printf(&body, "\n\n");
    append_output(news->job, &body);
    notice.channel = CHANNEL_MAIL;
    mail_compose(&notice.spec, to, env_find(env, "MAILFROM"), summary, &body);
    notice_queue_add(&notice);
    buffer_free(&notice.spec.command);
    buffer_free(&notice.spec.args);
    buffer_free(&notice.spec.input);
}

static void owe_notify(struct notice notice, const struct news *news, const struct buffer *line)
{
    notice.channel = CHANNEL_NOTIFY;
    notice.spec.command = *line;
    append_output(news->job, &notice.spec.input);
    notice_queue_add(&notice);
    buffer_free(&notice.spec.input);
}

static void tell(const struct notice_spec *wishes, const struct news *news)
{
    const bool notifies = is_wanted(wishes, NOTICE_JOB_NOTIFY, news);
    const bool mails = is_wanted(wishes, NOTICE_JOB_MAIL, news);
    if (!notifies && !mails)
        return;
    AUTO_BUFFER struct buffer summary = {0};
    text_escape(&summary, news->summary.data, news->summary.length);
    struct notice notice = draft_notice(news);
    add_variables(news, summary.data, &notice.variables);
    if (notifies)
        owe_notify(notice, news, &wishes->notify);
    if (mails)
        owe_mail(notice, news, &wishes->mail, summary.data);
    buffer_free(&notice.variables);
}

static void append_title(const struct job_spec *spec, struct buffer *out)
{
    AUTO_BUFFER struct buffer title = {0};
    if (spec->name.length)
        buffer_set_text(&title, spec->name.data);
    else
        append_command(spec, &title);
    size_t length = MIN(title.length, TITLE_BYTES);
    while (length > 0 && (buffer_text(&title)[length] & 0xc0) == 0x80)
        length--;
    buffer_printf(out, "%.*s%s", (int)length, buffer_text(&title),
                  length < title.length ? "..." : "");
}

static void describe_job(const struct job *job, struct buffer *out)
{
    const struct attempt *attempt = &job->latest;
    const enum job_state state = job_state(job);
    buffer_printf(out, "job %lld (", (long long)job->id);
    append_title(&job->spec, out);
    buffer_printf(out, ") %s%s", state > STATE_TIMED_OUT ? "was " : "",
                  state == STATE_TIMED_OUT ? "timed out" : state_name(state));
    if (state == STATE_FAILED && attempt->signal)
        buffer_printf(out, " by %s", signal_format((int)attempt->signal).text);
    else if (state == STATE_FAILED && attempt->exit_code >= 0)
        buffer_printf(out, " with exit code %lld", (long long)attempt->exit_code);
    const int64_t took = attempt->finished_at - attempt->started_at;
    if (attempt->started_at && state != STATE_LOST)
        buffer_printf(out, " after %s",
                      duration_format(took < 10000 ? took : took / 1000 * 1000).text);
    if (attempt->reason.length)
        buffer_printf(out, ": %s", attempt->reason.data);
}

void notices_tell_job(const struct job *job, bool recovered)
{
    const struct notice_spec wishes = notice_spec_of_job(&job->spec);
    struct news news = {
        {SUBJECT_JOB, job->id},
        job,
        state_name(job_state(job)),
        job->latest.signal ? 128 + job->latest.signal : job->latest.exit_code,
        output_size(job, STREAM_STDOUT) + output_size(job, STREAM_STDERR) > 0,
        .recovered = recovered,
    };
    describe_job(job, &news.summary);
    if (recovered)
        buffer_printf(&news.summary, "; it had failed before");
    tell(&wishes, &news);
    buffer_free(&news.summary);
}

static void describe_batch(const struct batch *batch, struct buffer *out)
{
    const char *separator = ": ";
    buffer_printf(out, "batch %s %s", batch->name,
                  batches_unsuccessful(batch) ? "failed" : "succeeded");
    for (enum job_state state = STATE_SUCCEEDED; state < STATE_COUNT; state++) {
        if (!batch->counts[state])
            continue;
        buffer_printf(out, "%s%lld %s", separator, (long long)batch->counts[state],
                      state_name(state));
        separator = ", ";
    }
}

/* A batch is shown by its first failure, or else by a job that has output. */
static void tell_batch(const struct notice_spec *wishes, const struct job *last)
{
    AUTO_JOB struct job shown = {0};
    const int64_t failed = store_batch_next_unsuccessful(engine->store, last->batch, 0);
    const struct batch *batch = store_batch(engine->store, last->batch);
    if (!batch)
        return;
    const bool loaded =
        store_job_load(engine->store, failed ? failed : batch->first_with_output, &shown);
    const bool succeeded = batches_unsuccessful(batch) == 0;
    struct news news = {
        {SUBJECT_BATCH, batch->id},         loaded ? &shown : last,
        succeeded ? "succeeded" : "failed", !succeeded,
        batch->first_with_output != 0,      .recovered = succeeded && batch->had_failure,
    };
    describe_batch(batch, &news.summary);
    if (failed) {
        buffer_printf(&news.summary, "; ");
        describe_job(news.job, &news.summary);
    }
    store_notices_withdraw(engine->store, news.subject, 0);
    tell(wishes, &news);
    buffer_free(&news.summary);
}

void notices_tell_batch(const struct job *last)
{
    struct notice_spec wishes = {0};
    store_batch_get_notices(engine->store, last->batch, &wishes);
    if (wishes.notify.length || wishes.mail.length)
        tell_batch(&wishes, last);
    fields_free(&notice_fields, &wishes);
}

void notices_tell_missed(const struct notice_spec *wishes, int64_t schedule, const struct job *run,
                         int64_t count, int64_t total)
{
    struct news news = {{SUBJECT_SCHEDULE, schedule}, run, "missed", .exit_code = -1};
    buffer_printf(&news.summary, "schedule %s missed %lld run%s, and has missed %lld in all",
                  buffer_text(&run->spec.name), (long long)count, count == 1 ? "" : "s",
                  (long long)total);
    store_notices_withdraw(engine->store, news.subject, LIMIT_NOTICE_TRIES);
    tell(wishes, &news);
    buffer_free(&news.summary);
}
