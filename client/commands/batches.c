
#include "client/bulk/bulk.h"
#include "client/io/json.h"
#include "client/io/output.h"
#include "client/io/report.h"
#include "client/jobs/batch.h"
#include "client/view/job.h"
#include "client/view/notices.h"
#include "client/view/table.h"
#include "client/view/timestamp.h"

static const struct column columns[] = {
    {.title = "BATCH"},         {.title = "STATE"},        {"TOTAL", .right = true},
    {"WAITING", .right = true}, {"QUEUED", .right = true}, {"RUNNING", .right = true},
    {"OK", .right = true},      {"FAILED", .right = true}, {.title = "CREATED"},
};

static void add_state(struct table *table, const json_t *batch)
{
    if (json_get_bool(batch, "halted"))
        table_cell(table, COLOUR_RED, "halted");
    else if (json_get_int(batch, "total") == 0)
        table_cell(table, COLOUR_DIM, "empty");
    else if (json_get_int(batch, "running") > 0)
        table_cell(table, COLOUR_CYAN, "running");
    else if (job_count_ended(batch) < json_get_int(batch, "total"))
        table_cell(table, COLOUR_YELLOW, json_get_int(batch, "queued") > 0 ? "queued" : "waiting");
    else if (job_count_unsuccessful(batch) > 0)
        table_cell(table, COLOUR_RED, "failed");
    else
        table_cell(table, COLOUR_GREEN, "succeeded");
}

static void add_row(struct table *table, const json_t *batch)
{
    static const char *const counts[] = {"total", "waiting", "queued", "running", "succeeded"};
    table_owned_name(table, batch, "user");
    add_state(table, batch);
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        table_number(table, batch, counts[i]);
    json_int_t failed = job_count_unsuccessful(batch);
    AUTO_FREE char *text = xasprintf("%lld", failed);
    table_cell(table, failed ? COLOUR_RED : NULL, text);
    table_cell(table, NULL, timestamp_brief(batch, "created_at").text);
}

static json_t *list_named(const struct invocation *invocation)
{
    json_t *batches = json_array();
    for (size_t i = 0; i < invocation->operand_count; i++) {
        AUTO_CALL struct call call = batch_get_call(invocation->operands[i]);
        rpc_finish(invocation->conn, &call);
        json_array_append(batches, rpc_result(&call));
    }
    return batches;
}

static int batches_run(struct invocation *invocation)
{
    json_auto_t *batches = invocation->operand_count
                               ? list_named(invocation)
                               : rpc_list_all(invocation->conn, "batch.list", "batches");
    if (invocation->json) {
        output_json(batches);
        return 0;
    }
    table_print_array(columns, COUNT_OF(columns), batches, add_row);
    ARRAY_FOREACH (batch, batches)
        notices_warn("batch", batch);
    if (json_array_size(batches) == 0 && output_is_terminal())
        report_note("no batches");
    return 0;
}

const struct command command_batches = {
    .name = "batches",
    .topic = TOPIC_MANY,
    ANY_OPERANDS("[BATCH...]"),
    .summary = "List batches and their totals",
    .details = "FAILED counts every job that ended without success. Pruned jobs still count.\n"
               "Root names another user's batch as USER/NAME, here and after --batch.\n",
    .examples = "poolctl batches\n"
                "poolctl batches zip --json | jq '.[0].failed'\n",
    .run = batches_run,
};

static int batch_new_run(struct invocation *invocation)
{
    json_auto_t *batch = bulk_open_batch(invocation->conn, invocation->operands[0], false);
    if (invocation->json)
        output_json(batch);
    else
        puts(json_get_text(batch, "name"));
    return 0;
}

const struct command command_batch_new = {
    .name = "batch new",
    .topic = TOPIC_MANY,
    ONE_OPERAND("NAME"),
    .summary = "Open an empty batch and print its name",
    .details = "From then on NAME means this batch, which 'submit -b NAME' joins.\n",
    .examples = "poolctl batch new nightly -j 4\n",
    .groups = {&bulk_batch_group, &bulk_notice_group},
    .run = batch_new_run,
};
