#include "client/job.h"
#include "client/member.h"
#include "client/output.h"
#include "client/selector.h"
#include "client/view/sheet.h"

enum { LABEL = 6 };

static int why_run(struct invocation *invocation)
{
    json_t *params = json_pack("{sI}", "id", selector_parse_id(invocation->operands[0]));
    json_auto_t *why = rpc_call(invocation->link, "job.why", params, RESEND_READ);
    if (invocation->json) {
        output_json(why);
        return 0;
    }
    sheet_row(LABEL, "state", job_colour(why), "%s", member_text(why, "state"));
    sheet_row(LABEL, "reason", NULL, "%s", member_text(why, "reason"));
    sheet_row(LABEL, "advice", NULL, "%s", member_text(why, "advice"));
    return 0;
}

const struct command command_why = {
    .name = "why",
    .operands = "ID",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Say why a job has not started, and what would change that",
    .examples = "poolctl why 7\n"
                "poolctl why 7 --json | jq -r .cause\n",
    .run = why_run,
};
