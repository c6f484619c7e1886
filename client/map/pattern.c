#include "client/map/pattern.h"

#include <stdlib.h>
#include <sys/param.h>

#include "client/map/options.h"
#include "client/submit/submission.h"
#include "common/limits.h"
#include "common/paths.h"
#include "common/text.h"

/* `-e NAME` passes the caller's value on as it is. */
static bool is_typed(const char *variable)
{
    const size_t length = strcspn(variable, "=");
    AUTO_FREE char *name = xasprintf("%.*s", (int)length, variable);
    const char *own = getenv(name);
    return !own || strcmp(own, variable + length + 1) != 0;
}

void pattern_append_text(const struct invocation *invocation, struct buffer *text)
{
    for (size_t i = 0; i < invocation->operand_count; i++)
        buffer_append_word(text, invocation->operands[i]);
    buffer_append_word(text, buffer_text(&submission_flags->command));
    buffer_append_word(text, buffer_text(&submission_flags->name));
    buffer_append_word(text, buffer_text(&submission_flags->cwd));
    WORDS_FOREACH (variable, &submission_flags->env)
        if (is_typed(variable))
            buffer_append_word(text, variable);
}

static void note_use(struct pattern *pattern, const struct placeholder *found)
{
    pattern->uses_number |= found->part == PART_NUMBER;
    if (found->is_column)
        pattern->columns_used =
            MAX(pattern->columns_used, found->first % pattern->columns.count + 1);
}

/* Whether it has a placeholder. */
static bool note_uses(struct pattern *pattern, const char *text)
{
    const char *at = text;
    for (struct placeholder found; placeholder_next(&pattern->columns, &at, &found);)
        note_use(pattern, &found);
    return at != text;
}

static void take_options(struct pattern *pattern)
{
    if (note_uses(pattern, buffer_text(&submission_flags->name)))
        pattern->name = submission_withdraw_flag(JOB_NAME);
    if (note_uses(pattern, buffer_text(&submission_flags->cwd)))
        pattern->cwd = submission_withdraw_flag(JOB_CWD);
    WORDS_FOREACH (variable, &submission_flags->env)
        if (is_typed(variable) && note_uses(pattern, strchr(variable, '=')))
            buffer_append_word(&pattern->env, variable);
    pattern->fills_options = pattern->name.length || pattern->cwd.length || pattern->env.length;
}

/* Under --pipe there is no item for $1 to be. */
static void take_line(struct pattern *pattern)
{
    const char *text = buffer_text(&pattern->spec->command);
    const unsigned parameters = shell_line_parameters(text);
    pattern->line = line_pattern_read(text, &pattern->columns);
    pattern->fills_line = pattern->line.ours > 0 && !(parameters & 1U << 1 && pattern->passes_item);
    if (!pattern->fills_line)
        return;
    pattern->passes_item &=
        parameters || pattern->spec->args.length || strstr(text, "$1"); /* as for a trap */
    pattern->line.by_variables |= pattern->passes_item || pattern->spec->args.length;
    for (size_t i = 0; i < pattern->line.count; i++)
        if (!pattern->line.references[i].is_foreign)
            note_use(pattern, &pattern->line.references[i].placeholder);
}

struct pattern pattern_read(const struct invocation *invocation, struct columns columns)
{
    struct pattern pattern = {.columns = columns,
                              .passes_item = columns.count && !map_options_hide_items()};
    take_options(&pattern);
    pattern.spec = map_flags->commands ? submission_read_defaults(invocation->conn)
                                       : submission_read(invocation);
    take_line(&pattern);
    WORDS_FOREACH (word, &pattern.spec->argv)
        pattern.passes_item &= !note_uses(&pattern, word);
    WORDS_FOREACH (word, &pattern.spec->args)
        note_uses(&pattern, word);
    return pattern;
}

static void append_item(struct buffer *words, const struct values *values)
{
    for (size_t i = 0; i < values->count; i++)
        buffer_append_word(words, values->cells[i]);
}

static bool fill_command(const struct pattern *pattern, struct values *values, struct job_spec *job,
                         struct error *error)
{
    const struct job_spec *spec = pattern->spec;
    if (map_flags->commands) {
        placeholders_fill_text(&job->command, &pattern->columns, "{}", values);
        field_mark_given(job, JOB_COMMAND);
        return job->command.length || error_set(error, ERROR_INVALID, "the command is empty");
    }
    const bool has_line = field_given(spec, JOB_COMMAND);
    struct buffer *words = has_line ? &job->args : &job->argv;
    field_mark_given(job, has_line ? JOB_ARGS : JOB_ARGV);
    if (pattern->fills_line) {
        field_mark_given(job, JOB_COMMAND);
        if (!line_pattern_fill(&pattern->line, values, &job->command, words, error))
            return false;
    }
    if (has_line && pattern->passes_item)
        append_item(words, values);
    WORDS_FOREACH (word, has_line ? &spec->args : &spec->argv)
        placeholders_fill_word(words, &pattern->columns, word, values);
    if (!has_line && pattern->passes_item)
        append_item(words, values);
    return has_line || *buffer_text(words) ||
           error_set(error, ERROR_INVALID, "the program's name is empty");
}

/* A name is UTF-8, and short. */
static void fill_name(const struct pattern *pattern, const struct values *values,
                      struct job_spec *job)
{
    AUTO_BUFFER struct buffer name = {0}, escaped = {0};
    struct values uncounted = *values; /* no slot is put in a name */
    placeholders_fill_text(&name, &pattern->columns, pattern->name.data, &uncounted);
    text_escape(&escaped, name.data, name.length);
    const struct buffer *whole = text_is_utf8(name.data, name.length) ? &name : &escaped;
    size_t length = MIN(whole->length, LIMIT_LABEL_BYTES);
    while (!text_is_utf8(whole->data, length))
        length--;
    buffer_set(&job->name, whole->data, length);
    if (length > 0)
        field_mark_given(job, JOB_NAME);
}

/* Only a ~ that was typed means the home. */
static bool fill_directory(const struct pattern *pattern, struct values *values,
                           struct job_spec *job, struct error *error)
{
    AUTO_BUFFER struct buffer path = {0};
    placeholders_fill_text(&path, &pattern->columns, pattern->cwd.data, values);
    if (*path.data != '/' && !paths_is_in_home(pattern->cwd.data))
        buffer_printf(&job->cwd, "%s/",
                      strcmp(pattern->spec->cwd.data, "/") ? pattern->spec->cwd.data : "");
    buffer_append(&job->cwd, path.data, path.length);
    field_mark_given(job, JOB_CWD);
    return path.length || error_set(error, ERROR_INVALID, "--cwd comes out empty");
}

static bool fill_fields(const struct pattern *pattern, struct values *values, struct job_spec *job,
                        struct error *error)
{
    WORDS_FOREACH (variable, &pattern->env) {
        const size_t length = strcspn(variable, "=");
        buffer_append(&job->env, variable, length);
        placeholders_fill_text(&job->env, &pattern->columns, variable + length, values);
        buffer_append(&job->env, "", 1);
        field_mark_given(job, JOB_ENV);
    }
    if (pattern->name.length)
        fill_name(pattern, values, job);
    return (!pattern->cwd.length || fill_directory(pattern, values, job, error)) &&
           fill_command(pattern, values, job, error);
}

static size_t count_marks(const struct buffer *text, const char *mark)
{
    size_t count = 0;
    WORDS_FOREACH (word, text)
        for (const char *at = word; (at = strstr(at, mark)); at++)
            count++;
    return count;
}

/* Whether the daemon would find the mark just where it was put, and in no item or shared value. */
static bool is_mark_unique(const struct pattern *pattern, const struct job_spec *job,
                           const struct values *values)
{
    const char *mark = values->slot;
    const size_t shared = count_marks(&pattern->spec->env, mark) -
                          count_marks(&pattern->env, mark) + count_marks(&pattern->spec->cwd, mark);
    return shared == 0 && count_marks(&job->argv, mark) + count_marks(&job->args, mark) +
                                  count_marks(&job->env, mark) + count_marks(&job->cwd, mark) ==
                              values->slots;
}

bool pattern_fill(const struct pattern *pattern, struct values values, struct job_spec *job,
                  struct error *error)
{
    char mark[32] = "{%}";
    values.slot = mark;
    values.repeats_words = map_options_group_items();
    for (unsigned tries = 1; fill_fields(pattern, &values, job, error); tries++) {
        if (values.slots == 0)
            return true;
        if (is_mark_unique(pattern, job, &values))
            return field_read_text(&job_fields, JOB_SLOT_MARK, mark, job, error);
        fields_free(&job_fields, job);
        values.slots = 0;
        snprintf(mark, sizeof mark, "{%%%u}", tries);
    }
    return false;
}

void pattern_free(struct pattern *pattern)
{
    buffer_free(&pattern->columns.names);
    line_pattern_free(&pattern->line);
    buffer_free(&pattern->name);
    buffer_free(&pattern->cwd);
    buffer_free(&pattern->env);
}
