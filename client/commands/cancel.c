#include "client/io/json.h"
#include "client/io/output.h"
#include "client/io/report.h"
#include "client/jobs/selector.h"

static int cancel_run(struct invocation *invocation)
{
    json_auto_t *result =
        rpc_call(invocation->conn, "job.cancel", selector_require(invocation, 0), RESEND_CHANGE);
    json_int_t count = json_get_int(result, "count");
    if (invocation->json)
        output_json(result);
    else if (count == 0)
        report_note("no unfinished job matches");
    else
        report_note("cancelled %lld job%s", count, report_plural(count));
    return 0;
}

const struct command command_cancel = {
    .name = "cancel",
    .operands = "SELECTOR",
    .max_operands = ANY_NUMBER,
    .summary = "Cancel jobs, and kill those that run",
    .details = SELECTOR_HELP "A running job gets TERM, and KILL after its kill_grace.\n",
    .examples = "poolctl cancel 7 9-12\n"
                "poolctl cancel --pool build --state queued\n",
    .groups = {&selector_group},
    .run = cancel_run,
};
