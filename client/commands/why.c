#include "client/io/json.h"
#include "client/io/output.h"
#include "client/jobs/selector.h"
#include "client/view/details.h"
#include "client/view/job.h"
#include "client/view/notices.h"

enum { LABEL = 6 };

static void print_stderr(const json_t *tail)
{
    AUTO_BUFFER struct buffer lines = {0};
    job_output_lines(&lines, tail);
    const char *label = "stderr";
    WORDS_FOREACH (line, &lines) {
        details_row(LABEL, label, NULL, "%s", line);
        label = *line ? "" : label;
    }
}

static int why_run(struct invocation *invocation)
{
    json_t *params = json_pack("{sI}", "id", selector_read_id(invocation));
    json_auto_t *why = rpc_read(invocation->conn, "job.why", params);
    if (invocation->json) {
        output_json(why);
        return 0;
    }
    details_row(LABEL, "state", job_colour(why), "%s", json_get_text(why, "state"));
    details_sentence(LABEL, "reason", json_get_text(why, "reason"));
    print_stderr(json_object_get(why, "stderr_tail"));
    details_sentence(LABEL, "advice", json_get_text(why, "advice"));
    notices_print(LABEL, why);
    return 0;
}

const struct command command_why = {
    .name = "why",
    .topic = TOPIC_EVERYDAY,
    ONE_OPERAND("ID"),
    .summary = "Say why a job has not started or has failed, and what to do",
    .examples = "poolctl why 7\n"
                "poolctl why 7 --json | jq -r .cause\n",
    .run = why_run,
};
