#include "client/cli/complete.h"

#include <stdio.h>

#include "client/cli/options.h"
#include "client/io/json.h"
#include "client/rpc/rpc.h"
#include "common/clock.h"
#include "common/job_fields.h"
#include "common/text.h"

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.:-"

enum { TIMEOUT_MS = 2000, JOBS_OFFERED = 100, DESCRIPTION_BYTES = 100 };

struct completion {
    struct command_line line;
    struct conn conn;
    const char *typed;
    int lead; /* bytes of `typed` that go in front of a candidate: `--pool=` */
};

static void offer(const struct completion *completion, const char *word, const char *description)
{
    const char *partial = completion->typed + completion->lead;
    if (!*word || word[strspn(word, PLAIN)] || !text_starts_with(word, partial))
        return;
    AUTO_BUFFER struct buffer shown = {0};
    text_escape(&shown, description, strnlen(description, DESCRIPTION_BYTES));
    printf("%.*s%s\t%s\n", completion->lead, completion->typed, word, buffer_text(&shown));
}

static void offer_commands(const struct completion *completion, const char *parent)
{
    const struct command *const *commands = completion->line.invocation.commands;
    for (size_t i = 0; commands[i]; i++) {
        const char *name = command_name_within(commands[i], parent);
        if (!name)
            continue;
        AUTO_FREE char *word = xasprintf("%.*s", (int)strcspn(name, " "), name);
        if (!strchr(name, ' '))
            offer(completion, word, commands[i]->summary);
        else if (i == 0 || !command_name_within(commands[i - 1], word))
            offer(completion, word, "");
    }
}

static void offer_group(const struct completion *completion, const struct option_group *group)
{
    const unsigned unlisted = command_unlisted(completion->line.invocation.command, group);
    for (size_t i = 0; i < group->table->count; i++) {
        const struct field *field = &group->table->fields[i];
        AUTO_FREE char *flag = xasprintf("--%s", option_name(field).text);
        if (!(unlisted & field->tags))
            offer(completion, flag, field->help ? field->help : "");
    }
}

static void offer_flags(const struct completion *completion)
{
    const struct command *command = completion->line.invocation.command;
    for (size_t i = 0; command && i < COMMAND_GROUPS && command->groups[i]; i++)
        offer_group(completion, command->groups[i]);
    offer_group(completion, &global_group);
}

static void offer_names(struct completion *completion, const char *method, const char *key)
{
    json_auto_t *items = rpc_list_all(&completion->conn, method, key);
    ARRAY_FOREACH (item, items)
        offer(completion, json_get_text(item, "name"), "");
}

static void offer_users(struct completion *completion)
{
    json_auto_t *result = rpc_call(&completion->conn, "usage.get", NULL, RESEND_NEVER);
    ARRAY_FOREACH (row, json_object_get(result, "usage"))
        offer(completion, json_get_text(row, "user"), "");
}

static const char *job_title(const json_t *job)
{
    const char *program = json_string_value(json_array_get(json_object_get(job, "argv"), 0));
    if (json_has(job, "name"))
        return json_get_text(job, "name");
    return program ? program : json_get_text(job, "command");
}

static void offer_listed(struct completion *completion, const char *order, json_t *states)
{
    json_auto_t *result =
        rpc_call(&completion->conn, "job.list",
                 json_pack("{ss so si}", "order", order, "state", states, "limit", JOBS_OFFERED),
                 RESEND_NEVER);
    ARRAY_FOREACH (job, json_object_get(result, "jobs")) {
        AUTO_FREE char *id = xasprintf("%lld", json_get_int(job, "id"));
        AUTO_FREE char *description =
            xasprintf("%s %s", json_get_text(job, "state"), job_title(job));
        offer(completion, id, description);
    }
}

static void offer_jobs(struct completion *completion, const char *state)
{
    offer(completion, "last", "your latest job");
    offer_listed(completion, "run", json_pack("[s]", state ? state : "unfinished"));
    if (!state)
        offer_listed(completion, "newest", json_pack("[ss]", "succeeded", "unsuccessful"));
}

/* In a list, what is before the last comma stays. So does the - of a key to sort by. */
static void skip_earlier_items(struct completion *completion)
{
    const char *value = completion->typed + completion->lead, *comma = strrchr(value, ',');
    const char *item = comma ? comma + 1 : value;
    if (strspn(value, PLAIN ",") == strlen(value))
        completion->lead += (int)(item - value) + (*item == '-');
}

static void complete_value(struct completion *completion, const struct field *field)
{
    const char *kind = field->value_name ? field->value_name : "";
    const char *const *choices = field->choices ? field->choices : field->offered;
    puts(field->type == FIELD_BYTES || strcmp(kind, "FILE") == 0 ? "files" : "words");
    if (field->offered || field->separators || field->type == FIELD_REFS)
        skip_earlier_items(completion);
    for (; choices && *choices; choices++)
        offer(completion, *choices, "");
    for (size_t i = 0; strcmp(kind, "FIELD") == 0 && i < job_fields.count; i++)
        offer(completion, job_fields.fields[i].name, "");
    if (strcmp(field->name, "pool") == 0 || strcmp(field->name, "to_pool") == 0)
        offer_names(completion, "pool.list", "pools");
    else if (strcmp(field->name, "batch") == 0 || strcmp(field->name, "to_batch") == 0)
        offer_names(completion, "batch.list", "batches");
    else if (text_starts_with(kind, "USER"))
        offer_users(completion);
    else if (field->automatic)
        offer(completion, "auto", "learn it from earlier jobs");
    else if (field->type == FIELD_COUNTS && !field->value_name)
        offer_names(completion, "resource.list", "resources");
    else if (field->type == FIELD_REFS)
        offer_jobs(completion, NULL);
}

/* The usage line tells what the operands are. */
static void offer_operands(struct completion *completion, const struct invocation *invocation)
{
    const struct command *command = invocation->command;
    const char *usage = command->operands ? command->operands : "";
    const bool takes_id = text_starts_with(usage, "ID");
    if (invocation->operand_count >= (takes_id ? 1 : command->max_operands) ||
        (command->takes_command && !takes_id))
        return;
    if (strstr(usage, "COMMAND"))
        offer_commands(completion, invocation->operand_count ? invocation->operands[0] : NULL);
    else if (command_name_within(command, "schedule") && !strstr(usage, "FILE"))
        offer_names(completion, "schedule.list", "schedules");
    else if (strstr(usage, "BATCH"))
        offer_names(completion, "batch.list", "batches");
    else if (strstr(usage, "POOL"))
        offer_names(completion, "pool.list", "pools");
    else if (strstr(usage, "SELECTOR") || takes_id)
        offer_jobs(completion, command->acts_on);
}

/* `position` is that of the word being typed. */
static void complete_word(struct completion *completion, size_t position)
{
    const struct invocation *invocation = &completion->line.invocation;
    const struct command *command = invocation->command;
    const bool is_flag = *completion->typed == '-' && !completion->line.options_over;
    if (command && command->takes_command && !is_flag) {
        const size_t own = command->own_operands;
        if (invocation->operand_count >= own) {
            printf("program %zu\n", position - (invocation->operand_count - own));
            return;
        }
    }
    const bool takes_files =
        command && command->operands &&
        (text_starts_with(command->operands, "FILE") || text_starts_with(command->operands, "DIR"));
    puts(takes_files && !is_flag ? "files" : "words");
    if (is_flag)
        offer_flags(completion);
    else if (command)
        offer_operands(completion, invocation);
    else if (!completion->line.failed)
        offer_commands(completion, completion->line.parent);
}

void complete_print(const struct command *const *commands, int argc, char **argv)
{
    if (argc < 2)
        return;
    char *last = argv[argc - 1];
    AUTO_FREE char *typed = xstrdup(last);
    struct completion completion = {.typed = typed};
    /* The parser gets the finished words, and of `--flag=partial` the flag. */
    char *equals = strncmp(last, "--", 2) == 0 ? strchr(last, '=') : NULL;
    if (equals) {
        *equals = '\0';
        completion.lead = (int)(equals - last) + 1;
    } else {
        argv[--argc] = NULL;
    }
    options_parse(&completion.line, commands, argv + 1);
    completion.conn = conn_new(completion.line.paths);
    completion.conn.never_autostart = true;
    completion.conn.deadline = clock_monotonic_ms() + TIMEOUT_MS;
    if (completion.line.lacks_value)
        complete_value(&completion, completion.line.lacks_value);
    else if (!equals)
        complete_word(&completion, (size_t)argc);
    conn_free(&completion.conn);
}
