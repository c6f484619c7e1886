#include "client/cli/help.h"
#include "client/io/report.h"

static struct help_options {
    uint64_t given;
    int64_t all;
} options;

static const struct field help_fields[] = {
    {"all", FIELD_BOOL, offsetof(struct help_options, all), .flag = 'a',
     .help = "Say what each command does"},
};

static int help_run(struct invocation *invocation)
{
    if (options.all && invocation->operand_count == 0) {
        help_print_all(stdout, invocation->commands);
        return 0;
    }
    const char *parent = NULL;
    const struct command *command = NULL;
    for (size_t i = 0; i < invocation->operand_count && !command; i++) {
        struct error error;
        if (!command_find(invocation->commands, parent, invocation->operands[i], &command, &error))
            report_die_of(&error);
        parent = invocation->operands[i];
    }
    help_print(stdout, invocation->commands, parent, command);
    return 0;
}

const struct command command_help = {
    .name = "help",
    .topic = TOPIC_EVERYDAY,
    .operands = "[COMMAND]",
    .max_operands = 2,
    .summary = "Show a command's options; or with --all, what each does",
    .examples = "poolctl help submit\n"
                "poolctl help pool set\n"
                "poolctl help --all\n",
    .groups = {OPTION_GROUP("Options", help_fields, &options)},
    .run = help_run,
};
