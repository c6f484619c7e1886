#include "client/cli/options.h"

#include "client/cli/suggest.h"
#include "client/io/report.h"
#include "common/text.h"

static struct global_options {
    uint64_t given;
    struct buffer socket, state_dir;
    int64_t system, json, help, version;
} globals;

#define AT(member) .offset = offsetof(struct global_options, member)
static const struct field global_fields[] = {
    {"socket", FIELD_BYTES, AT(socket), .value_name = "PATH",
     .help = "The daemon's socket; also $POOLD_SOCKET"},
    {"state_dir", FIELD_BYTES, AT(state_dir), .value_name = "DIR",
     .help = "The daemon's state folder; also $POOLD_STATE_DIR"},
    {"system", FIELD_BOOL, AT(system), .help = "Use the system's daemon"},
    {"json", FIELD_BOOL, AT(json), .help = "Print JSON"},
    {"help", FIELD_BOOL, AT(help), .flag = 'h', .help = "Show this help"},
    {"version", FIELD_BOOL, AT(version), .flag = 'V', .help = "Show the version"},
};
static const struct field_table global_table = FIELD_TABLE(global_fields);
const struct option_group global_group = {"Common options", &global_table, .record = &globals};

struct flag {
    const struct option_group *group;
    size_t index;
    const struct field *field;
};

struct parser {
    struct command_line *line;
    char *const *next; /* ends with NULL */
    struct error error;
};

struct option_name option_name(const struct field *field)
{
    struct option_name name = {{0}};
    for (size_t i = 0; field->name[i] && i < sizeof name.text - 1; i++) {
        name.text[i] = field->name[i];
        if (name.text[i] == '.' || name.text[i] == '_')
            name.text[i] = '-';
    }
    return name;
}

bool option_takes_value(const struct option_group *group, size_t index)
{
    const struct field *field = &group->table->fields[index];
    return field->type != FIELD_BOOL && !(field->tags & TAG_SWITCH);
}

/* The Nth flag that is allowed at this point, if there are so many. */
static bool flag_at(struct command_line *line, size_t n, struct flag *flag)
{
    const struct command *command = line->invocation.command;
    for (size_t i = 0; command && i < COMMAND_GROUPS && command->groups[i]; i++) {
        const struct option_group *group = command->groups[i];
        for (size_t index = 0; index < group->table->count; index++) {
            if (!(group->hidden & group->table->fields[index].tags) && n-- == 0) {
                *flag = (struct flag){group, index, &group->table->fields[index]};
                return true;
            }
        }
    }
    if (n < global_table.count)
        *flag = (struct flag){&global_group, n, &global_fields[n]};
    return n < global_table.count;
}

static bool flag_store(const struct flag *flag, const char *text, struct error *error)
{
    /* Other flags are often repeated on purpose, to override those of an alias. */
    static const char *const taken_for_lists[] = {"cron", "command", "at", "notify", "match", NULL};
    if (field_given(flag->group->record, flag->index) &&
        text_is_one_of(flag->field->name, taken_for_lists))
        report_hint("--%s is given twice, and only the last counts", flag->field->name);
    if (flag->group->read)
        return flag->group->read(flag->index, text, flag->group->record, error);
    return field_read_text(flag->group->table, flag->index, text, flag->group->record, error);
}

/* `value` is what was attached to the flag, or NULL. */
static bool flag_apply(struct parser *parser, const struct flag *flag, const char *value)
{
    struct error *error = &parser->error;
    if (option_takes_value(flag->group, flag->index)) {
        if (!value && !*parser->next) {
            parser->line->lacks_value = flag->field;
            return error_set(error, ERROR_INVALID, "--%s needs a value",
                             option_name(flag->field).text);
        }
        return flag_store(flag, value ? value : *parser->next++, error);
    }
    if (value && flag->field->type != FIELD_BOOL)
        return error_set(error, ERROR_INVALID, "--%s takes no value",
                         option_name(flag->field).text);
    if (!value && flag->group->boolean_values && *parser->next &&
        flag_store(flag, *parser->next, error)) {
        parser->next++;
        return true;
    }
    return flag_store(flag, value ? value : "true", error);
}

static bool refuse_unknown(struct parser *parser, const char *dashes, const char *name)
{
    AUTO_FREE char *word = xasprintf("%s%.100s", dashes, name);
    AUTO_BUFFER struct buffer known = {0};
    struct flag flag;
    for (size_t n = 0; flag_at(parser->line, n, &flag); n++)
        buffer_append_word(&known, option_name(flag.field).text);
    const char *meant = suggest_option(word, &known);
    if (!meant)
        return error_set(&parser->error, ERROR_INVALID, "unknown option '%s'; see --help", word);
    return error_set(&parser->error, ERROR_INVALID, "unknown option '%s'; did you mean '--%s'?",
                     word, meant);
}

static bool parse_long(struct parser *parser, const char *word)
{
    size_t length = strcspn(word, "=");
    AUTO_FREE char *name = xasprintf("%.*s", (int)length, word);
    struct flag flag;
    for (size_t n = 0; flag_at(parser->line, n, &flag); n++)
        if (strcmp(option_name(flag.field).text, name) == 0)
            return flag_apply(parser, &flag, word[length] ? word + length + 1 : NULL);
    return refuse_unknown(parser, "--", name);
}

static bool find_letter(struct command_line *line, char letter, struct flag *flag)
{
    for (size_t n = 0; flag_at(line, n, flag); n++)
        if (flag->field->flag == letter)
            return true;
    return false;
}

static bool parse_letters(struct parser *parser, const char *word)
{
    for (const char *letter = word; *letter; letter++) {
        struct flag flag;
        if (!find_letter(parser->line, *letter, &flag))
            return refuse_unknown(parser, "-", word);
        if (option_takes_value(flag.group, flag.index))
            return flag_apply(parser, &flag, letter[1] ? letter + 1 : NULL);
        if (!flag_apply(parser, &flag, NULL))
            return false;
    }
    return true;
}

static bool parse_command_word(struct parser *parser, const char *word)
{
    struct command_line *line = parser->line;
    struct invocation *invocation = &line->invocation;
    if (!command_find(invocation->commands, line->parent, word, &invocation->command,
                      &parser->error))
        return false;
    if (!invocation->command)
        line->parent = word;
    return true;
}

static bool is_option(const struct command *command, const char *word)
{
    return word[0] == '-' && word[1] &&
           !(command && command->is_operand && command->is_operand(word));
}

static void keep_error(struct parser *parser)
{
    if (!parser->line->failed)
        parser->line->error = parser->error;
    parser->line->failed = true;
}

static bool check_operands(const struct invocation *invocation, struct error *error)
{
    const struct command *command = invocation->command;
    if (invocation->operand_count < command->min_operands)
        return error_set(error, ERROR_INVALID, "%s needs %s", command->name, command->operands);
    if (invocation->operand_count > command->max_operands)
        return error_set(error, ERROR_INVALID, "%s does not expect '%.100s'", command->name,
                         invocation->operands[command->max_operands]);
    return true;
}

void options_parse(struct command_line *line, const struct command *const *commands, char **words)
{
    struct parser parser = {.line = line, .next = words};
    struct invocation *invocation = &line->invocation;
    invocation->commands = commands;
    invocation->operands = words;
    while (*parser.next) {
        char *word = *parser.next++;
        if (!line->options_over && strcmp(word, "--") == 0) {
            line->options_over = true;
        } else if (!line->options_over && is_option(invocation->command, word)) {
            if (!(word[1] == '-' ? parse_long(&parser, word + 2)
                                 : parse_letters(&parser, word + 1)))
                keep_error(&parser);
        } else if (invocation->command) {
            invocation->operands[invocation->operand_count++] = word;
            invocation->after_dashes += line->options_over;
            line->options_over |= invocation->command->takes_command &&
                                  invocation->operand_count > invocation->command->own_operands;
        } else if (!parse_command_word(&parser, word)) {
            keep_error(&parser);
            break;
        }
    }
    if (invocation->command && !check_operands(invocation, &parser.error))
        keep_error(&parser);
    invocation->json = globals.json;
    line->help = globals.help;
    line->version = globals.version;
    line->paths = (struct path_options){.socket = globals.socket.data,
                                        .state_dir = globals.state_dir.data,
                                        .system = globals.system};
}
