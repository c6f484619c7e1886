#include "client/cli/help.h"
#include "client/io/report.h"

static int help_run(struct invocation *invocation)
{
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
    .operands = "[COMMAND]",
    .max_operands = 2,
    .summary = "Show a command's options and examples",
    .examples = "poolctl help submit\n"
                "poolctl help pool set\n",
    .run = help_run,
};
