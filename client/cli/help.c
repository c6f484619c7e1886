#include "client/cli/help.h"

#include "client/cli/options.h"

enum { HELP_WIDTH = 80, HELP_INDENT = 32, NAME_WIDTH = 17, TOPIC_WIDTH = 15 };

#define USAGE "Usage: poolctl COMMAND [OPTIONS] ...\n"

static const char *const topics[TOPIC_COUNT] = {
    [TOPIC_EVERYDAY] = "Every day",   [TOPIC_MANY] = "Many jobs",
    [TOPIC_RUNNING] = "Running jobs", [TOPIC_CHANGING] = "Changing jobs",
    [TOPIC_WATCHING] = "Watching",    [TOPIC_POOLS] = "Pools",
    [TOPIC_SCHEDULES] = "Schedules",  [TOPIC_DAEMON] = "The daemon",
};

static const char *value_name(const struct field *field)
{
    static const char *const names[FIELD_JSON + 1] = {
        [FIELD_INT] = "N",       [FIELD_DURATION] = "TIME", [FIELD_SIZE] = "SIZE",
        [FIELD_CHOICE] = "KIND", [FIELD_UMASK] = "MASK",    [FIELD_SIGNAL] = "NAME",
        [FIELD_NAME] = "NAME",   [FIELD_CPUS] = "LIST",     [FIELD_WORDS] = "LIST",
        [FIELD_ENV] = "K=V",     [FIELD_REFS] = "JOBS",     [FIELD_TIME] = "WHEN",
        [FIELD_AMOUNT] = "N",    [FIELD_RATE] = "RATE",     [FIELD_COUNTS] = "NAME[=N]",
    };
    if (field->value_name)
        return field->value_name;
    return names[field->type] ? names[field->type] : "TEXT";
}

/* Wraps the text in the right-hand column, on a line that has `column` characters so far. */
static void print_wrapped(FILE *out, int column, const char *text)
{
    while (*text) {
        int length = (int)strcspn(text, " ");
        if (column + 1 + length > HELP_WIDTH) {
            fputc('\n', out);
            column = 0;
        }
        column += fprintf(out, "%*s%.*s", column < HELP_INDENT ? HELP_INDENT - column : 1, "",
                          length, text);
        text += length;
        text += strspn(text, " ");
    }
    fputc('\n', out);
}

static void print_option(FILE *out, const struct option_group *group, size_t index)
{
    const struct field *field = &group->table->fields[index];
    int column = field->flag ? fprintf(out, "  -%c, ", field->flag) : fprintf(out, "      ");
    column += fprintf(out, "--%s", option_name(field).text);
    if (option_takes_value(group, index))
        column += fprintf(out, " %s", value_name(field));
    else if (group->boolean_values)
        column += fprintf(out, " [BOOL]");
    if (column + 2 > HELP_INDENT) {
        fputc('\n', out);
        column = 0;
    }

    AUTO_BUFFER struct buffer text = {0};
    buffer_set_text(&text, field->help ? field->help : "");
    const char *const *choices = field->choices ? field->choices : field->offered;
    for (size_t i = 0; choices && choices[i]; i++)
        buffer_printf(&text, "%s%s", i ? ", " : ": ", choices[i]);
    if (field->fallback && field->type != FIELD_BOOL && field->type != FIELD_UMASK)
        buffer_printf(&text, " (default: %s)", field->fallback);
    print_wrapped(out, column, buffer_text(&text));
}

static void print_group(FILE *out, const struct option_group *group, unsigned left_out)
{
    if (group->title)
        fprintf(out, "\n%s:\n", group->title);
    for (size_t i = 0; i < group->table->count; i++)
        if (!(left_out & group->table->fields[i].tags))
            print_option(out, group, i);
}

static void print_indented(FILE *out, const char *lines)
{
    while (*lines) {
        int length = (int)strcspn(lines, "\n");
        fprintf(out, "  %.*s\n", length, lines);
        lines += length + (lines[length] == '\n');
    }
}

static void print_command(FILE *out, const struct command *command)
{
    fprintf(out, "Usage: poolctl %s [OPTIONS]%s%s\n\n%s.\n", command->name,
            command->operands ? " " : "", command->operands ? command->operands : "",
            command->summary);
    if (command->details)
        fprintf(out, "\n%s", command->details);
    for (size_t i = 0; i < COMMAND_GROUPS && command->groups[i]; i++)
        print_group(out, command->groups[i], command_unlisted(command, command->groups[i]));
    print_group(out, &global_group, 0);
    fputs("\nExamples:\n", out);
    print_indented(out, command->examples);
}

static void print_family(FILE *out, const struct command *const *commands, const char *parent)
{
    fprintf(out, "Usage: poolctl %s COMMAND [OPTIONS] ...\n\nCommands:\n", parent);
    for (size_t i = 0; commands[i]; i++)
        if (command_name_within(commands[i], parent))
            fprintf(out, "  %-*s%s\n", NAME_WIDTH, commands[i]->name, commands[i]->summary);
    print_group(out, &global_group, 0);
    fputs("\nExamples:\n", out);
    for (size_t i = 0; commands[i]; i++)
        if (command_name_within(commands[i], parent))
            print_indented(out, commands[i]->examples);
    fputs("\n'poolctl help COMMAND' shows a command's options and examples.\n", out);
}

static void print_summaries(FILE *out, const struct command *const *commands,
                            enum command_topic topic, int width)
{
    for (size_t i = 0; commands[i]; i++)
        if (commands[i]->topic == topic)
            fprintf(out, "  %-*s%s\n", width, commands[i]->name, commands[i]->summary);
}

static void print_names(FILE *out, const struct command *const *commands, enum command_topic topic)
{
    int column = fprintf(out, "%s:", topics[topic]);
    for (size_t i = 0, count = 0; commands[i]; i++) {
        if (commands[i]->topic != topic)
            continue;
        column += count++ ? fprintf(out, ",") : 0;
        if (column + 2 + (int)strlen(commands[i]->name) > HELP_WIDTH) {
            fputc('\n', out);
            column = 0;
        }
        column += fprintf(out, "%*s%s", column < TOPIC_WIDTH ? TOPIC_WIDTH - column : 1, "",
                          commands[i]->name);
    }
    fputc('\n', out);
}

/* It fits a screen of 24 lines. */
static void print_overview(FILE *out, const struct command *const *commands)
{
    fprintf(out, USAGE "%s:\n", topics[TOPIC_EVERYDAY]);
    print_summaries(out, commands, TOPIC_EVERYDAY, TOPIC_WIDTH - 2);
    for (enum command_topic topic = TOPIC_EVERYDAY + 1; topic < TOPIC_COUNT; topic++)
        print_names(out, commands, topic);
}

void help_print_all(FILE *out, const struct command *const *commands)
{
    fputs(USAGE, out);
    for (enum command_topic topic = 0; topic < TOPIC_COUNT; topic++) {
        fprintf(out, "\n%s:\n", topics[topic]);
        print_summaries(out, commands, topic, NAME_WIDTH);
    }
    print_group(out, &global_group, 0);
}

void help_print(FILE *out, const struct command *const *commands, const char *parent,
                const struct command *command)
{
    if (command)
        print_command(out, command);
    else if (parent)
        print_family(out, commands, parent);
    else
        print_overview(out, commands);
}
