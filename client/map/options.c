#include "client/map/options.h"

#include "client/bulk/bulk.h"
#include "client/io/report.h"
#include "client/submit/submission.h"

enum { SHORT_DELAY_MS = 10000 };

static struct map_options options;
const struct map_options *const map_flags = &options;

enum { MAP_MAX_ARGS, MAP_COLSEP };
#define AT(member) .offset = offsetof(struct map_options, member)
static const struct field fields[] = {
    [MAP_MAX_ARGS] = {"max_args", FIELD_INT, AT(max_args), .flag = 'N',
                      .help = "Give each job N items, or with --pipe N lines"},
    [MAP_COLSEP] = {"colsep", FIELD_BYTES, AT(colsep), .value_name = "TEXT",
                    .help = "Split items into columns at this text; \\t is a tab"},
    {"csv", FIELD_BOOL, AT(csv), .help = "Read CSV, with commas, semicolons or tabs"},
    {"header", FIELD_BOOL, AT(header),
     .help = "The first line names the columns, or leads each block"},
    {"null", FIELD_BOOL, AT(null), .flag = '0', .help = "Items end in NUL, and are taken exactly"},
    {"fill", FIELD_BOOL, AT(fill), .flag = 'X',
     .help = "Give each job as many items as fit, spread over the workers"},
    {"commands", FIELD_BOOL, AT(commands), .help = "Each item is a shell line to run"},
    {"pipe", FIELD_BOOL, AT(pipe),
     .help = "Cut the input into blocks of lines, each a job's stdin"},
    {"block_size", FIELD_SIZE, AT(block_size), .min = 1,
     .help = "The size of a block; 1MiB if not given"},
    {"recstart", FIELD_BYTES, AT(recstart), .value_name = "TEXT",
     .help = "Cut only before a line that begins with this"},
    {"resume", FIELD_BOOL, AT(resume),
     .help = "Join the latest batch of that name, and run only what it lacks"},
    {"wait", FIELD_BOOL, AT(wait), .help = "Wait for the jobs, and exit 1 unless all succeed"},
    {"output", FIELD_BOOL, AT(output),
     .help = "Wait, and print their output in input order instead of the batch's name"},
    {"tag", FIELD_BOOL, AT(tag), .help = "With --output: lead each line with the item"},
    {"unordered", FIELD_BOOL, AT(unordered), .help = "With --output: print the jobs as they end"},
    {"dry_run", FIELD_BOOL, AT(dry_run), .help = "Print the commands and submit nothing"},
};
static const struct field_table table = FIELD_TABLE(fields);

static bool read_flag(size_t index, const char *text, void *record, struct error *error)
{
    if (index != MAP_COLSEP)
        return field_read_text(&table, index, text, record, error);
    AUTO_BUFFER struct buffer separator = {0};
    for (; *text; text++) {
        const bool is_tab = text[0] == '\\' && text[1] == 't';
        if (*text == '\\' && text[1] && !is_tab)
            return error_set(
                error, ERROR_INVALID,
                "colsep: it is plain text, not a regular expression, and only \\t is special");
        buffer_append(&separator, is_tab ? "\t" : text, 1);
        text += is_tab;
    }
    return separator.length ? field_read_text(&table, index, separator.data, record, error)
                            : error_set(error, ERROR_INVALID, "colsep: cannot be empty");
}

const struct option_group map_group = {"Options", &table, &options, .read = read_flag};

bool map_options_group_items(void)
{
    return !options.pipe && (options.max_args || options.fill);
}

bool map_options_hide_items(void)
{
    return field_given(&options, MAP_MAX_ARGS) && options.max_args == 0;
}

static void check_combinations(const struct invocation *invocation)
{
    const struct {
        bool holds;
        const char *message;
    } conflicts[] = {
        {invocation->json && options.output, "map --output has no --json: its stdout is the jobs'"},
        {(options.tag || options.unordered) && !options.output,
         "--tag and --unordered go only with --output"},
        {(options.block_size || options.recstart.length) && !options.pipe,
         "--block-size and --recstart go only with --pipe"},
        {options.block_size && options.max_args, "give --block-size or -N, not both"},
        {options.pipe && (options.csv || options.colsep.length || options.fill ||
                          options.commands || map_options_hide_items()),
         "--pipe passes lines on as they are, so it takes no --csv, --colsep, --commands, -X or -N "
         "0"},
        {options.pipe && submission_flags->hold,
         "--pipe reads on only as jobs end, so it takes no --hold"},
        {!options.commands && !invocation->operand_count &&
             !field_given(submission_flags, JOB_COMMAND),
         "map needs a program to run, or -c LINE, or --commands if the items are commands"},
        {options.fill && map_options_hide_items(), "-X does not go with -N 0"},
        {options.csv && options.colsep.length > 1, "with --csv, --colsep is a single character"},
        {options.commands && (invocation->operand_count || submission_flags->command.length),
         "with --commands the items are the commands, so give no other"},
        {options.commands && (options.fill || field_given(&options, MAP_MAX_ARGS)),
         "with --commands each item is one job, so give no -N or -X"},
    };
    for (size_t i = 0; i < COUNT_OF(conflicts); i++)
        if (conflicts[i].holds)
            report_die(EX_USAGE, "%s", conflicts[i].message);
}

/* Two options that take a value in GNU parallel take none here, so that value would be run. */
static void check_stray_value(const char *program)
{
    int64_t size;
    if (options.header && strcmp(program, ":") == 0)
        report_die(EX_USAGE, "--header takes no value; leave out the colon");
    if (bulk_flags->block && options.pipe && size_parse(program, &size, &(struct error){0}))
        report_die(EX_USAGE, "--block takes no value; write --block-size %s", program);
}

void map_options_check(const struct invocation *invocation)
{
    const char *name = buffer_text(&submission_flags->name);
    check_combinations(invocation);
    check_stray_value(invocation->operand_count ? invocation->operands[0] : "");
    if (*name && !name[strspn(name, "0123456789")])
        report_hint("-n names the jobs; for %s item%s a job, write -N %s", name,
                    strcmp(name, "1") == 0 ? "" : "s", name);
    if (options.pipe && bulk_flags->halt_is_percent)
        report_hint(
            "--halt counts the blocks that have been read, so one early failure may be enough");
    if (submission_flags->delay > 0 && submission_flags->delay <= SHORT_DELAY_MS)
        report_hint("--delay puts off all the jobs together; to space their starts, use --rate, as "
                    "in --rate 10/s");
}
