/* edit and again */
#include <stdio.h>

#include "client/edit/draft.h"
#include "client/io/interrupt.h"
#include "client/io/json.h"
#include "client/io/report.h"
#include "client/jobs/change.h"
#include "client/jobs/selector.h"
#include "client/submit/submission.h"
#include "client/submit/submit_one.h"
#include "client/view/job.h"

static struct edit_options {
    uint64_t given;
    struct buffer file;
    int64_t release, edit;
} options;

#define AT(member) .offset = offsetof(struct edit_options, member)
/* `edit` takes the first two, and `again` the last two. */
static const struct field fields[] = {
    {"release", FIELD_BOOL, AT(release), .help = "Release the job once it is changed"},
    {"file", FIELD_BYTES, AT(file), .value_name = "FILE",
     .help = "Edit this text, which was kept when it was refused"},
    {"edit", FIELD_BOOL, AT(edit), .help = "Open the copy in $EDITOR first"},
};

/* The job that is held only while it is being edited. */
static struct {
    struct conn *conn;
    json_int_t id;
} held;

static json_int_t call_on_job(struct conn *conn, const struct change *change, json_int_t id)
{
    json_auto_t *result =
        rpc_call(conn, change->method, json_pack("{s[I]}", "ids", id), change->resend);
    return json_get_int(result, "count");
}

/* A job that the user has tried to correct must not run as it is. */
static void release_held(void)
{
    const json_int_t id = held.id;
    held.id = 0;
    interrupt_take();
    if (id && draft_is_changed())
        report_note("job %lld stays held; `poolctl release %lld` lets it start as it is", id, id);
    else if (id)
        call_on_job(held.conn, &change_release, id);
}

static json_t *fetch_spec(struct conn *conn, json_int_t id)
{
    json_t *job = rpc_read(conn, "job.spec", json_pack("{sI}", "id", id));
    if (job_is_final(job))
        report_die(EXIT_UNSUCCESSFUL,
                   "job %lld has ended; `poolctl again --edit %lld` edits a copy of it", id, id);
    return job;
}

/* It must not start while it is in the editor. */
static json_t *fetch_and_hold(struct conn *conn, json_int_t id)
{
    json_auto_t *job = fetch_spec(conn, id);
    held.conn = conn;
    if (json_text_is(job, "state", "running") || json_has(json_object_get(job, "spec"), "hold"))
        return json_incref(job);
    interrupt_catch_for_cleanup();
    if (call_on_job(conn, &change_hold, id) == 0)
        return fetch_spec(conn, id);
    held.id = id;
    report_before_dying(release_held);
    return json_incref(job);
}

static int edit_run(struct invocation *invocation)
{
    struct conn *conn = invocation->conn;
    const json_int_t id = selector_read_id(invocation);
    json_auto_t *job = fetch_and_hold(conn, id);
    const bool releases = held.id || options.release;
    AUTO_FREE char *retype = xasprintf("edit %lld%s", id, releases ? " --release" : "");
    struct job_changes changes = {0};
    draft_edit(conn,
               (struct draft_request){json_object_get(job, "spec"), options.file.data, retype},
               &changes);
    if (json_text_is(job, "state", "running") && !job_changes_suit_running(&changes))
        report_die(EXIT_UNSUCCESSFUL,
                   "job %lld is running, so only its name and its timeout can change", id);
    int code = 0;
    if (job_changes_count(&changes) > 0) {
        json_t *params = json_pack("{s[I]}", "ids", id);
        change_put_fields(params, &changes);
        interrupt_take();
        code = change_apply(invocation, &change_set, params);
    } else if (invocation->json) {
        puts("{\"count\":0,\"refused\":0,\"reason\":null}");
    } else {
        report_note("nothing was changed");
    }
    if (code == 0) {
        draft_discard();
        held.id = releases && !changes.set.hold ? id : 0;
    }
    release_held();
    fields_free(&job_fields, &changes.set);
    return code;
}

const struct command command_edit = {
    .name = "edit",
    .topic = TOPIC_CHANGING,
    ONE_OPERAND("ID"),
    .summary = "Change a job that has yet to start, in $EDITOR",
    .details = "The text is the job as a job file has it. The job is held meanwhile.\n"
               "If the text is refused, it is kept, and the job stays held.\n"
               "Of a job that runs, only the name and the timeout can change.\n",
    .examples = "poolctl edit 7\n"
                "poolctl edit last\n",
    .groups = {&(const struct option_group){"Options", &(const struct field_table){fields, 2},
                                            .record = &options}},
    .acts_on = "unfinished",
    .run = edit_run,
};

static void edit_copy(struct conn *conn, json_int_t id, struct job_spec *copy)
{
    json_auto_t *given = json_object();
    AUTO_FREE char *retype = xasprintf("again %lld", id);
    struct job_changes changes = {0};
    fields_write_given(&job_fields, copy, given);
    draft_edit(conn, (struct draft_request){given, options.file.data, retype}, &changes);
    job_changes_apply(&changes, &(const struct job_spec){0}, copy);
    fields_free(&job_fields, &changes.set);
}

static void fetch_copy(struct conn *conn, json_int_t id, struct job_spec *copy)
{
    json_auto_t *job = rpc_read(conn, "job.spec", json_pack("{sI sb}", "id", id, "copy", true));
    struct error error;
    if (!fields_read(json_object_get(job, "spec"), &(struct field_target){&job_fields, copy}, 1,
                     &error))
        report_die_of(&error);
    if (copy->upload.length)
        json_decref(rpc_read(conn, "upload.keep", json_pack("{ss}", "upload", copy->upload.data)));
}

static int again_run(struct invocation *invocation)
{
    static struct job_spec copy;
    const json_int_t id = selector_read_id(invocation);
    const struct job_changes changes = submission_read_changes(invocation, invocation->operands + 1,
                                                               invocation->operand_count - 1);
    fetch_copy(invocation->conn, id, &copy);
    job_changes_apply(&changes, &(const struct job_spec){0}, &copy);
    if (options.edit || options.file.data)
        edit_copy(invocation->conn, id, &copy);
    return submit_one(invocation, &copy, draft_discard);
}

const struct command command_again = {
    .name = "again",
    .topic = TOPIC_EVERYDAY,
    .operands = "ID [PROGRAM [ARG...]]",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "Submit a copy of a job, with changes, and print its id",
    .details = "The copy has the job's command, directory, environment, stdin and settings.\n"
               "It has not its key, batch, hold or start time, nor dependencies that are met.\n",
    .examples = "poolctl again last\n"
                "poolctl again 7 --timeout 2h -e DEBUG=1\n"
                "poolctl again --edit 7\n",
    .groups = {&(const struct option_group){"Options", &(const struct field_table){fields + 1, 2},
                                            .record = &options},
               &submission_job_group, &submission_env_group, &submission_unset_group},
    .takes_command = true,
    .own_operands = 1,
    .run = again_run,
};
