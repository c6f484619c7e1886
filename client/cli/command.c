#include "client/cli/command.h"

#include "client/cli/suggest.h"
#include "common/job_fields.h"

const char *command_name_within(const struct command *command, const char *parent)
{
    if (!parent)
        return command->name;
    const size_t length = strlen(parent);
    const bool within = strncmp(command->name, parent, length) == 0 && command->name[length] == ' ';
    return within ? command->name + length + 1 : NULL;
}

static bool refuse_unknown(const struct command *const *commands, const char *parent,
                           const char *word, struct error *error)
{
    AUTO_BUFFER struct buffer known = {0};
    for (size_t i = 0; commands[i]; i++) {
        const char *name = command_name_within(commands[i], parent);
        if (name) {
            buffer_append(&known, name, strcspn(name, " "));
            buffer_append(&known, "", 1);
        }
    }
    const char *meant = suggest_command(parent, word, &known);
    const char *before = parent ? parent : "", *gap = parent ? " " : "";
    AUTO_FREE char *advice = meant ? xasprintf("did you mean '%s'?", meant)
                                   : xasprintf("see 'poolctl %s%s--help'", before, gap);
    return error_set(error, ERROR_INVALID, "unknown %s%scommand '%.100s'; %s", before, gap, word,
                     advice);
}

bool command_find(const struct command *const *commands, const char *parent, const char *word,
                  const struct command **command, struct error *error)
{
    for (size_t i = 0; commands[i]; i++) {
        if (!parent && command_name_within(commands[i], word))
            return true;
        const char *name = command_name_within(commands[i], parent);
        if (name && strcmp(name, word) == 0) {
            *command = commands[i];
            return true;
        }
    }
    return refuse_unknown(commands, parent, word, error);
}

unsigned command_unlisted(const struct command *command, const struct option_group *group)
{
    return group->hidden | (command && group->table == &job_fields ? command->refused_tags : 0);
}
