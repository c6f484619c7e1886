#include "client/command.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/job_fields.h"
#include "common/text.h"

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
    char nearest[32] = "";
    size_t least = SIZE_MAX;
    for (size_t i = 0; commands[i]; i++) {
        const char *name = name_within(commands[i], family);
        if (!name)
            continue;
        char first[sizeof nearest];
        snprintf(first, sizeof first, "%.*s", (int)strcspn(name, " "), name);
        size_t distance = text_distance(word, first);
        if (distance < least) {
            least = distance;
            memcpy(nearest, first, sizeof nearest);
        }
    }
    return error_set(error, ERROR_INVALID, "unknown %s%scommand '%.100s'; did you mean '%s'?",
                     family ? family : "", family ? " " : "", word, nearest);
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

uint64_t command_unlisted(const struct command *command, const struct option_group *group)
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
