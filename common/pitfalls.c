#include "common/pitfalls.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/env.h"
#include "common/shell_line.h"
#include "common/text.h"

bool pitfalls_are_wanted(void)
{
    const char *setting = getenv("POOLD_HINTS");

    return !setting || strcmp(setting, "0") != 0;
}

PRINTF_LIKE(2) static void warn(struct buffer *warnings, const char *format, ...)
{
    va_list values;

    if (!pitfalls_are_wanted())
        return;
    va_start(values, format);
    buffer_vprintf(warnings, format, values);
    va_end(values);
    buffer_append_word(warnings, "");
}

static void check_for_bash(const char *line, struct buffer *warnings)
{
    const struct bashism *found = shell_line_bashism(line);
    AUTO_FREE char *shell = found ? realpath("/bin/sh", NULL) : NULL;

    if (!shell || strcmp(basename(shell), "dash") != 0)
        return;
    const size_t length = strlen(found->text);

    warn(warnings,
         "/bin/sh is dash here, which does not read %.*s as bash does; %s%s%srun it with "
         "--shell bash",
         (int)(length - (found->text[length - 1] == ' ')), found->text,
         found->instead ? "write " : "", found->instead ? found->instead : "",
         found->instead ? ", or " : "");
}

void pitfalls_of_line(const char *line, struct buffer *warnings)
{
    AUTO_FREE enum quoting *quoting = shell_line_quoting(line);

    if (quoting[strlen(line)] == QUOTING_SINGLE || quoting[strlen(line)] == QUOTING_DOUBLE)
        warn(warnings, "a quote in the shell line is never closed");
    check_for_bash(line, warnings);
}

void pitfalls_of_scheduled_job(const struct job_spec *spec, const struct schedule_spec *timing,
                               struct buffer *warnings)
{
    const char *line = buffer_text(&spec->command), *percent = strstr(line, "\\%");

    if (percent && strstr(line, "date"))
        warn(warnings, "%% needs no backslash here, unlike in a crontab; in quotes that one stays");
    if (env_find(&spec->env, "CRON_TZ") && !timing->timezone.length)
        warn(warnings, "CRON_TZ is only a variable here; `timezone` moves the times");
    if (env_find(&spec->env, "MAILTO") && !field_given(spec, JOB_MAIL))
        warn(warnings, "MAILTO is only a variable here; `mail` says who gets mail");
    if (*line && spec->shell.length == 0 && env_find(&spec->env, "SHELL"))
        warn(warnings,
             "SHELL is only a variable here; /bin/sh runs the line, unless `shell` names another");
    WORDS_FOREACH (word, &spec->argv)
        if (strstr(word, "$(date") && !shell_is_named(buffer_text(&spec->argv)))
            warn(warnings, "no shell reads these words, so %.80s stays as it is", word);
}

void pitfalls_of_env(const struct buffer *env, struct buffer *warnings)
{
    WORDS_FOREACH (variable, env) {
        const int length = (int)strcspn(variable, "=");
        const char *value = variable + length + (variable[length] != '\0');

        if (strncmp(value, "~/", 2) == 0 || strncmp(value, "$HOME", 5) == 0 ||
            strstr(value, ":$PATH") || strstr(value, "$PATH:"))
            warn(warnings, "the value of %.*s is taken as written: ~ and $ are not expanded",
                 length, variable);
    }
}

/* Warns of a shell operator among the words, unless it follows an option or the program often takes
 * such a word. */
static void check_operators(char *const *argv, struct buffer *warnings)
{
    static const char *const operators[] = {"|", ">", ">>", "<", "2>", "2>&1", "&&", "||", NULL};
    static const char *const exempt[] = {"tr",   "expr",     "test",  "[", "ssh",
                                         "grep", "parallel", "watch", NULL};

    if (text_is_one_of(basename(argv[0]), exempt))
        return;
    for (size_t i = 1; argv[i]; i++) {
        if (text_is_one_of(argv[i], operators) && argv[i - 1][0] != '-') {
            warn(warnings,
                 "no shell reads these words, so %s is just an argument of %.80s; use a "
                 "shell line (-c, or `command` in a file)",
                 argv[i], argv[0]);
            return;
        }
    }
}

void pitfalls_of_notices(const struct job_spec *spec, struct buffer *warnings)
{
    const char *line = buffer_text(&spec->notify);

    if (field_given(spec, JOB_NOTIFY_ON) && !job_spec_has_notices(spec))
        warn(warnings, "notify_on says only when; nobody is told without a notify or a mail, here "
                       "or in the pool's defaults");
    if (!strpbrk(line, " \t\n") && (strchr(line, '@') || strstr(line, "://")))
        warn(warnings, "notify is a shell line; for %.80s use %s", line,
             strstr(line, "://") ? "a line that runs curl" : "mail");
    if (text_is_one_of(line, notice_triggers))
        warn(warnings, "notify is a shell line; %s belongs to notify_on", line);
    pitfalls_of_line(line, warnings);
}

void pitfalls_of_job(const struct job_spec *spec, struct buffer *warnings)
{
    AUTO_FREE char **argv = buffer_vector(&spec->argv);

    if (spec->shell.length == 0)
        pitfalls_of_line(buffer_text(&spec->command), warnings);
    pitfalls_of_env(&spec->env, warnings);
    pitfalls_of_notices(spec, warnings);
    if (spec->args.length > 0 && !shell_line_parameters(buffer_text(&spec->command)))
        warn(warnings, "the words after a shell line are only its $1, $2 and so on, and this one "
                       "uses none; put them inside it, or add \"$@\"");
    if (!argv[0])
        return;
    if (strcmp(basename(argv[0]), "sh") == 0 && argv[1] && strcmp(argv[1], "-c") == 0 && argv[2])
        pitfalls_of_line(argv[2], warnings);
    check_operators(argv, warnings);
    for (size_t i = 0; argv[i]; i++) {
        if (strncmp(argv[i], "~/", 2) == 0) {
            warn(warnings, "no shell reads these words, so the ~ of %.80s is not a home", argv[i]);
            return;
        }
    }
}

void pitfalls_of_written_job(const struct job_spec *spec, struct buffer *warnings)
{
    struct error error;

    if (!pitfalls_check_lone_word(spec, "`command`", &error) &&
        access(buffer_text(&spec->argv), F_OK) < 0)
        warn(warnings, "%s", error.message);
    pitfalls_of_job(spec, warnings);
}

bool pitfalls_check_assignment(const struct job_spec *spec, const char *instead,
                               struct error *error)
{
    const char *program = buffer_text(&spec->argv), *end = program;

    while (isalnum((unsigned char)*end) || *end == '_')
        end++;
    return end == program || *end != '=' || isdigit((unsigned char)*program) ||
           error_set(error, ERROR_INVALID, "'%.200s' is not a program; to set a variable, use %s",
                     program, instead);
}

bool pitfalls_check_lone_word(const struct job_spec *spec, const char *instead, struct error *error)
{
    const char *word = buffer_text(&spec->argv);

    return strlen(word) + 1 != spec->argv.length || !strpbrk(word, " \t\n") ||
           error_set(error, ERROR_INVALID,
                     "there is no program named '%.200s'; to run a shell line, use %s", word,
                     instead);
}
