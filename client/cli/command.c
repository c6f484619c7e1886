#include "client/command.h"

#include <stdlib.h>

#include "client/suggest.h"
#include "common/job_fields.h"

#define COMMAND_ADDRESS(name) &command_##name,
const struct command *const commands[] = {COMMANDS(COMMAND_ADDRESS) NULL};

bool command_is_in(const struct command *command, const char *family)
{
    size_t length = strlen(family);
    return strncmp(command->name, family, length) == 0 && command->name[length] == ' ';
}

/* What follows the family in the command's name; NULL if it is not a member. */
static const char *name_within(const struct command *command, const char *family)
{
    if (!family)
        return command->name;
    return command_is_in(command, family) ? command->name + strlen(family) + 1 : NULL;
}

static bool refuse_unknown(const char *family, const char *word, struct error *error)
{
    AUTO_BUFFER struct buffer known = {0};
    for (size_t i = 0; commands[i]; i++) {
        const char *name = name_within(commands[i], family);
        if (name) {
            buffer_append(&known, name, strcspn(name, " "));
            buffer_append(&known, "", 1);
        }
    }
    const char *meant = suggest_command(family, word, &known);
    const char *before = family ? family : "", *gap = family ? " " : "";
    AUTO_FREE char *advice = meant ? xasprintf("did you mean '%s'?", meant)
                                   : xasprintf("see 'poolctl %s%s--help'", before, gap);
    return error_set(error, ERROR_INVALID, "unknown %s%scommand '%.100s'; %s", before, gap, word,
                     advice);
}

bool command_find(const char *family, const char *word, const struct command **command,
                  struct error *error)
{
    for (size_t i = 0; commands[i]; i++) {
        if (!family && command_is_in(commands[i], word))
            return true;
        const char *name = name_within(commands[i], family);
        if (name && strcmp(name, word) == 0) {
            *command = commands[i];
            return true;
        }
    }
    return refuse_unknown(family, word, error);
}

unsigned command_unlisted(const struct command *command, const struct option_group *group)
{
    return group->hidden | (command && group->table == &job_fields ? command->unfit_flags : 0);
}

void *invocation_record(const struct invocation *invocation, const struct option_group *group)
{
    for (size_t i = 0; i < COMMAND_GROUPS; i++)
        if (invocation->command->groups[i] && invocation->command->groups[i]->table == group->table)
            return invocation->records[i];
    abort();
}
