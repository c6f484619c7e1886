#include "client/submit/submission_check.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/io/report.h"
#include "common/env.h"
#include "common/paths.h"
#include "common/pitfalls.h"
#include "common/shell_line.h"
#include "common/text.h"

static bool is_program_in(const char *cwd, const char *folder, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s/%s", folder[0] == '/' ? "" : cwd, folder, name);
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && (status.st_mode & 0111);
}

static bool has_program(const struct job_spec *spec)
{
    const char *word = buffer_text(&spec->argv);
    if (strchr(word, '/'))
        return is_program_in(spec->cwd.data, word[0] == '/' ? "/" : "", word);
    const char *path = env_find(&spec->env, "PATH");
    if (!path)
        path = getenv("PATH");
    AUTO_FREE char *folders = xstrdup(path ? path : "/bin:/usr/bin");
    for (char *rest = folders; rest;)
        if (is_program_in(spec->cwd.data, strsep(&rest, ":"), word))
            return true;
    return false;
}

/* Catches the rest of an unquoted value, as in --every 2 hours, --after 7 8 or --cron 0 3 * * *. */
static bool check_not_stray_value(const char *word, struct error *error)
{
    static const char *const strays[] = {
        "+",       "am",   "pm",    "today", "tomorrow", "seconds", "min",   "minute",
        "minutes", "hour", "hours", "day",   "days",     "week",    "weeks", NULL};
    const bool numeric = *word >= '0' && *word <= '9' && !word[strspn(word, "0123456789:apm")];
    return (!numeric && !text_is_one_of(word, strays)) ||
           error_set(error, ERROR_INVALID,
                     "there is no program named '%s'; if it belongs to the value before it, put "
                     "that in quotes",
                     word);
}

static void check_late_options(const struct buffer *words)
{
    static const char *const ours[] = {"--at",   "--after", "--after-any",   "--hold",
                                       "--cron", "--every", "--fixed-delay", NULL};
    WORDS_FOREACH (word, words) {
        if (strstr(word, "poolctl") || strcmp(word, "git") == 0)
            return;
        if (text_is_one_of(word, ours)) {
            report_hint("%s goes to the job; poolctl's own options come before the command", word);
            return;
        }
    }
}

static bool is_exported_function(const char *word, size_t length)
{
    AUTO_FREE char *variable = xasprintf("BASH_FUNC_%.*s%%%%", (int)length, word);
    return getenv(variable) != NULL;
}

static void check_functions(const struct job_spec *spec)
{
    const char *program = buffer_text(&spec->argv), *at = buffer_text(&spec->command);
    if (*program && is_exported_function(program, strlen(program)) && !has_program(spec))
        report_hint(
            "%s is a bash function, so it will not be found; use --shell bash -c '%s \"$@\"'",
            program, program);
    for (size_t length; *at && !spec->shell.length; at += length + (at[length] != '\0')) {
        length = strcspn(at, " \t\n;&|()`");
        if (length && is_exported_function(at, length) &&
            !paths_same_file("/bin/sh", "/bin/bash")) {
            report_hint(
                "%.*s is a bash function, so /bin/sh will say \"not found\"; add --shell bash",
                (int)length, at);
            return;
        }
    }
}

static void check_env_files(const struct job_spec *spec)
{
    WORDS_FOREACH (file, &spec->env_file) {
        AUTO_FREE char *path =
            xasprintf("%s/%s", *file == '/' ? "" : buffer_text(&spec->cwd), file);
        if (*file != '-' && *file != '~' && *path == '/' && access(path, F_OK) < 0 &&
            errno == ENOENT)
            report_hint(
                "there is no env file %.200s; the job fails unless there is one when it starts",
                file);
    }
}

void submission_check_words(const struct job_spec *spec)
{
    struct error error;
    if (spec->shell.length && spec->argv.length)
        report_die(EX_USAGE, "--shell is for a shell line, as in --shell bash -c '%.100s \"$@\"'",
                   spec->argv.data);
    check_functions(spec);
    check_env_files(spec);
    if ((!pitfalls_check_lone_word(spec, "-c LINE", &error) ||
         !pitfalls_check_assignment(spec, "-e NAME=VALUE", &error) ||
         !check_not_stray_value(buffer_text(&spec->argv), &error)) &&
        !has_program(spec))
        report_die_of(&error);
    check_late_options(spec->argv.length ? &spec->argv : &spec->args);
    struct buffer warnings = {0};
    pitfalls_of_job(spec, &warnings);
    report_hints(&warnings);
}

void submission_check_parameters(const struct job_spec *spec)
{
    const char *line = buffer_text(&spec->command);
    if (spec->args.length == 0 && shell_line_parameters(line) > SHELL_ALL_PARAMETERS &&
        !shell_line_may_supply_parameters(line))
        report_hint("$1 and its like are empty in this line, since no words follow it");
}

void submission_check_program(const struct job_spec *spec)
{
    const char *word = buffer_text(&spec->argv);
    /* What it depends on may build the program; a placeholder may name it. */
    const bool may_be_built = strchr(word, '/') && (spec->after.length || spec->after_any.length);
    if (!*word || *word == '~' || may_be_built || strchr(word, '{') ||
        access(spec->cwd.data, F_OK) < 0 || has_program(spec) ||
        is_exported_function(word, strlen(word)))
        return;
    const bool here = !strchr(word, '/') && is_program_in(spec->cwd.data, "", word);
    report_hint("there is no program '%.200s' %s; %s%.200s", word,
                strchr(word, '/') ? "that can be executed" : "on the PATH",
                here ? "for the one here, write ./"
                     : "the job fails unless there is one when it starts",
                here ? word : "");
}

/* Whether stdin has data for us alone. In a `while read` loop it does not: the shell has begun to
 * read the file, or shares the pipe with us. */
static bool stdin_is_untouched(void)
{
    struct stat input;
    if (fstat(STDIN_FILENO, &input) < 0)
        return false;
    if (S_ISREG(input.st_mode))
        return input.st_size > 0 && lseek(STDIN_FILENO, 0, SEEK_CUR) == 0;
    int waiting = 0;
    if (!S_ISFIFO(input.st_mode) || ioctl(STDIN_FILENO, FIONREAD, &waiting) < 0 || waiting == 0)
        return false;
    AUTO_FREE char *parents = xasprintf("/proc/%d/fd/0", getppid());
    return access(parents, F_OK) == 0 && !paths_same_file(parents, "/proc/self/fd/0");
}

void submission_check_stdin(const struct job_spec *spec)
{
    if (!field_given(spec, JOB_STDIN) && !spec->upload.length && stdin_is_untouched())
        report_hint("the job does not get this command's stdin; --stdin passes it on");
}

void submission_check_stdout(const char *what, const char *instead)
{
    struct stat output;
    if (fstat(STDOUT_FILENO, &output) == 0 && S_ISREG(output.st_mode) && isatty(STDERR_FILENO))
        report_hint("the file gets only %s; %s prints the output itself", what, instead);
}
