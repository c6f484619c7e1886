#include "client/cli/command.h"
#include "client/io/json.h"
#include "client/io/output.h"
#include "client/rpc/rpc.h"
#include "client/view/resource.h"
#include "client/view/table.h"

static const struct column columns[] = {
    {.title = "RESOURCE"},
    {"TOTAL", .right = true},
    {"IN USE", .right = true},
    {"HELD BY", .shrinks = true},
};

static void add_row(struct table *table, const json_t *resource)
{
    AUTO_BUFFER struct buffer holders = {0};
    resource_append_holders(&holders, resource);
    table_cell(table, NULL, json_get_text(resource, "name"));
    table_cell(table, NULL, resource_format(resource, resource, "total").text);
    table_cell(table, NULL, resource_format(resource, resource, "used").text);
    table_cell(table, NULL, buffer_text(&holders));
}

static int resources_run(struct invocation *invocation)
{
    json_auto_t *result = rpc_read(invocation->conn, "resource.list", NULL);
    const json_t *resources = json_object_get(result, "resources");
    if (invocation->json)
        output_json(resources);
    else
        table_print_array(columns, COUNT_OF(columns), resources, add_row);
    return 0;
}

const struct command command_resources = {
    .name = "resources",
    .topic = TOPIC_WATCHING,
    .summary = "Show CPUs, memory, GPUs and other resources, and who has them",
    .details = "Only jobs with --cpus, --memory, --gpus or --uses hold any.\n",
    .examples = "poolctl resources\n",
    .run = resources_run,
};
