/* attach and send */
#include <unistd.h>

#include "client/attach/attach.h"
#include "client/io/input.h"
#include "client/io/json.h"
#include "client/io/output.h"
#include "client/io/report.h"
#include "client/jobs/selector.h"
#include "client/jobs/stall.h"
#include "client/view/job.h"
#include "common/terminal_packet.h"

static void greet(const json_t *job)
{
    const json_int_t id = json_get_int(job, "id");
    if (!json_get_bool(job, "tty"))
        report_die(EX_USAGE, SENTENCE_NO_TERMINAL, id, id);
    if (job_is_final(job))
        report_die(EXIT_UNSUCCESSFUL, "job %lld has ended; `poolctl logs %lld` prints its output",
                   id, id);
    if (!isatty(STDERR_FILENO))
        return;
    if (!json_text_is(job, "state", "running"))
        report_note("waiting for job %lld to start; Ctrl-C leaves until then, and Ctrl-] after",
                    id);
    else if (json_get_bool(job, "paused"))
        report_note("job %lld is paused until `poolctl resume %lld`; Ctrl-] leaves", id, id);
    else
        report_note("job %lld; Ctrl-] leaves it running", id);
}

static int attach_command_run(struct invocation *invocation)
{
    if (invocation->json)
        report_die(EX_USAGE, "attach has no --json: its stdout is the job's");
    struct conn *conn = invocation->conn;
    conn->holds_ids = true;
    const json_int_t id = selector_read_id(invocation);
    if (stall_own_job(conn) == id)
        report_die(EX_USAGE, "job %lld cannot attach to itself", id);
    json_auto_t *job = rpc_read(conn, "job.get", json_pack("{sI}", "id", id));
    greet(job);
    struct log_reader reader = {
        .id = id, .attempt = json_get_int(job, "attempt") + !json_text_is(job, "state", "running")};
    struct attachment attachment = {.keys = STDIN_FILENO};
    json_auto_t *pages = json_pack("[[[II]]]", id, id);
    conn_keep(conn, json_pack("{sI sI}", "first", id, "last", id));
    stall_watch(conn, pages);
    const enum conn_event event = attach_run(conn, &reader, &attachment);
    json_auto_t *ended = reader.job;
    if (event != CONN_READY)
        rpc_die_of(conn, event);
    if (attachment.detached)
        report_note("job %lld goes on; `poolctl attach %lld` joins it again", id, id);
    return attachment.detached ? 0 : job_exit_as(ended);
}

const struct command command_attach = {
    .name = "attach",
    .topic = TOPIC_RUNNING,
    ONE_OPERAND("ID"),
    .summary = "Join a job that was given a terminal with --tty",
    .details = "It shows the recent output, and passes on your keys and your window's size.\n"
               "Ctrl-] leaves the job running. If the job ends, the exit code is the job's.\n",
    .examples = "poolctl submit --tty ./install.sh\n"
                "poolctl attach last\n",
    .acts_on = "running",
    .run = attach_command_run,
};

static struct send_options {
    uint64_t given;
    int64_t raw, input;
} options;

#define AT(member) .offset = offsetof(struct send_options, member)
static const struct field send_fields[] = {
    {"raw", FIELD_BOOL, AT(raw), .help = "Do not press Enter after it"},
    {"stdin", FIELD_BOOL, AT(input), .flag = 'i',
     .help = "Read the text from stdin, so that it does not show in ps"},
};

static int send_run(struct invocation *invocation)
{
    AUTO_BUFFER struct buffer text = {0};
    if ((invocation->operand_count > 1) == (options.input != 0))
        report_die(EX_USAGE, "send needs ID and either TEXT or --stdin; '' only presses Enter");
    const json_int_t id = selector_read_id(invocation);
    for (size_t i = 1; i < invocation->operand_count; i++)
        buffer_printf(&text, "%s%s", i > 1 ? " " : "", invocation->operands[i]);
    if (options.input)
        input_fill(&text, TERMINAL_KEYS_BYTES + 2);
    for (const char *end = "\n\r"; options.input && !options.raw && *end; end++)
        text.length -= text.length > 0 && text.data[text.length - 1] == *end;
    json_t *params =
        json_pack("{sI so sb}", "id", id, "text", json_bytes(buffer_text(&text), text.length),
                  "raw", options.raw != 0);
    json_auto_t *result = rpc_call(invocation->conn, "job.send", params, RESEND_NEVER);
    if (invocation->json)
        output_json(result);
    return 0;
}

const struct command command_send = {
    .name = "send",
    .topic = TOPIC_RUNNING,
    .operands = "ID TEXT...",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "Type a line at a running job's terminal",
    .details = "The job needs --tty. Options go before TEXT. Exits 75 if it is not running.\n",
    .examples = "poolctl send 7 yes\n"
                "poolctl send --stdin last <password.txt\n",
    .groups = {OPTION_GROUP("Options", send_fields, &options)},
    .takes_command = true,
    .own_operands = 1,
    .acts_on = "running",
    .run = send_run,
};
