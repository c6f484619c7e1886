#include "client/crontab/crontab.h"

#include <ctype.h>
#include <stdlib.h>

#include "client/crontab/syntax.h"
#include "client/io/input.h"
#include "common/env.h"
#include "common/limits.h"
#include "common/pitfalls.h"
#include "common/text.h"
#include "daemon/core/cron.h"

#define PROBLEMS_MOST 20
#define TIME_FIELDS 5

/* One file, as it is being read. */
struct reader {
    struct crontab *crontab;
    const char *file;
    size_t number;
    struct buffer env; /* K=V words, of which the last of a name counts */
};

PRINTF_LIKE(3)
static void say(const struct reader *reader, struct buffer *sentences, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    buffer_printf(sentences, "%s:%zu: ", reader->file, reader->number);
    buffer_vprintf(sentences, format, values);
    buffer_append_word(sentences, "");
    va_end(values);
}

static void remark_on_variable(const struct reader *reader, const char *word)
{
    static const char *const remarks[][2] = {
        {"TZ=", "TZ is only a variable, and does not move the times; CRON_TZ does"},
        {"CRON_TZ=", "CRON_TZ moves the times of the lines below, as under cronie; Debian's cron "
                     "ignores it"},
        {"LOGNAME=", "LOGNAME cannot be changed, as under cron"},
        {"CONTENT_TYPE=", "CONTENT_TYPE is only a variable; mail is plain text in UTF-8"},
        {"MLS_LEVEL=", "MLS_LEVEL is only a variable; no SELinux context is set"},
    };
    for (size_t i = 0; i < COUNT_OF(remarks); i++)
        if (text_starts_with(word, remarks[i][0]))
            say(reader, &reader->crontab->remarks, "%s", remarks[i][1]);
    AUTO_BUFFER struct buffer variable = {0}, warnings = {0};
    buffer_append_word(&variable, word);
    pitfalls_of_env(&variable, &warnings);
    WORDS_FOREACH (warning, &warnings)
        say(reader, &reader->crontab->remarks, "%s, as under cron", warning);
}

static bool read_variable(struct reader *reader, const char *line, struct error *error)
{
    AUTO_BUFFER struct buffer word = {0};
    if (!crontab_read_variable(line, &word, error))
        return false;
    remark_on_variable(reader, word.data);
    return text_starts_with(word.data, "LOGNAME=") ||
           field_bytes_from_text(&job_fields.fields[JOB_ENV], word.data, &reader->env, error);
}

static bool set_job(struct crontab_line *line, enum job_field field, const char *text,
                    struct error *error)
{
    return field_read_text(&job_fields, field, text, &line->job, error);
}

static bool set_timing(struct crontab_line *line, enum schedule_field field, const char *text,
                       struct error *error)
{
    return field_read_text(&schedule_fields, field, text, &line->timing, error);
}

/* cronie fills in $NAME and ${NAME} in MAILTO. */
static void expand(const char *text, const struct buffer *env, const char *user, struct buffer *out)
{
    while (*text && out->length < LIMIT_LIST_BYTES) {
        const char *name = text + 1 + (text[1] == '{'), *end = name;
        while (*text == '$' && (isalnum((unsigned char)*end) || *end == '_'))
            end++;
        AUTO_FREE char *key = xasprintf("%.*s", (int)(end - name), name);
        const bool is_user = strcmp(key, "USER") == 0 || strcmp(key, "LOGNAME") == 0;
        const char *value = is_user ? user : *key ? env_find(env, key) : NULL;
        buffer_append(out, value && *value ? value : text, value && *value ? strlen(value) : 1);
        text = value && *value ? end + (text[1] == '{' && *end == '}') : text + 1;
    }
}

static bool set_mail(struct crontab_line *line, const char *user, bool only_failures,
                     struct error *error)
{
    const char *to = env_find(&line->job.env, "MAILTO");
    AUTO_BUFFER struct buffer addresses = {0};
    expand(to ? to : "$USER", &line->job.env, user, &addresses);
    if (!set_job(line, JOB_MAIL, buffer_text(&addresses), error))
        return error_prefix(error, "MAILTO: ");
    return set_job(line, JOB_NOTIFY_ON, only_failures ? "failure" : "output", error);
}

/* What the variables above the line mean to cron itself. */
static bool take_variables(struct crontab_line *line, struct error *error)
{
    const struct buffer *env = &line->job.env;
    const char *home = env_find(env, "HOME"), *zone = env_find(env, "CRON_TZ");
    const char *delay = env_find(env, "RANDOM_DELAY");
    AUTO_FREE char *minutes = xasprintf("%sm", delay ? delay : "0");
    if (delay && (!*delay || delay[strspn(delay, "0123456789")]))
        return error_set(error, ERROR_INVALID, "RANDOM_DELAY: \"%.40s\" is not a number of minutes",
                         delay);
    return set_job(line, JOB_SHELL, env_find(env, "SHELL"), error) &&
           (!home || set_job(line, JOB_CWD, *home == '/' ? home : "/", error)) &&
           (!zone || !*zone || set_timing(line, SCHEDULE_TIMEZONE, zone, error)) &&
           (!delay || set_timing(line, SCHEDULE_JITTER, minutes, error));
}

/* What cron does for every line. The two files are those that it reads through PAM. */
static bool take_habits(struct crontab_line *line, struct error *error)
{
    return set_job(line, JOB_ENV_FILE, "-/etc/environment", error) &&
           set_job(line, JOB_ENV_FILE, "-/etc/default/locale", error) &&
           set_job(line, JOB_CWD_OPTIONAL, "true", error) &&
           set_job(line, JOB_MERGE_OUTPUT, "true", error) &&
           set_job(line, JOB_LEFTOVERS, "keep", error) &&
           set_timing(line, SCHEDULE_MISSED, "skip", error);
}

static bool take_time(const char **text, struct crontab_line *line, struct error *error)
{
    AUTO_BUFFER struct buffer time = {0};
    struct cron_fault fault;
    if (isalpha((unsigned char)**text) || strchr("/&|>", **text))
        return error_set(
            error, ERROR_INVALID,
            "it begins with neither a time nor NAME=VALUE; cron knows no `export`, and "
            "no \\ to continue a line");
    *text += **text == '-'; /* under cronie, it keeps the run out of syslog */
    *text = crontab_take_words(*text, **text == '@' ? 1 : TIME_FIELDS, &time);
    return (cron_parse(buffer_text(&time), 0, &(struct cron){0}, &fault) ||
            error_set(error, ERROR_INVALID, "%s", fault.message)) &&
           set_timing(line, SCHEDULE_CRON, time.data, error);
}

static bool take_user(const char **text, struct crontab_line *line, struct error *error)
{
    AUTO_BUFFER struct buffer user = {0};
    *text = crontab_take_words(*text, 1, &user);
    if (!**text || strpbrk(user.data, "/[(;|&<>"))
        return error_set(error, ERROR_INVALID,
                         "expected a user's name and a command after the time; for a crontab with "
                         "no users, leave out --with-users");
    return set_timing(line, SCHEDULE_USER, user.data, error);
}

static bool take_command(const struct reader *reader, const char *text, struct crontab_line *line,
                         struct error *error)
{
    AUTO_BUFFER struct buffer command = {0}, input = {0}, first = {0};
    crontab_take_words(text, 1, &first);
    if (!reader->crontab->with_users && strcmp(buffer_text(&first), "root") == 0)
        return error_set(error, ERROR_INVALID,
                         "the command begins with \"root\"; if that is its user, add --with-users");
    if (first.length == 1 && strchr("*?", *first.data))
        return error_set(error, ERROR_INVALID,
                         "the time has six fields; cron's has five, with no seconds");
    if (crontab_split_command(text, &command, &input))
        say(reader, &reader->crontab->remarks,
            "a bare %% ends the command, as under cron, and the rest is its stdin; \\%% is a %%");
    if (command.length == 0)
        return error_set(error, ERROR_INVALID, "there is no command after the time");
    return set_job(line, JOB_COMMAND, command.data, error) &&
           (input.length == 0 || set_job(line, JOB_STDIN, input.data, error));
}

static bool read_entry(struct reader *reader, const char *text, struct crontab_line *line,
                       struct error *error)
{
    const struct crontab *crontab = reader->crontab;
    if (!take_time(&text, line, error) || (crontab->with_users && !take_user(&text, line, error)))
        return false;
    /* cronie's -n mails only if the command fails. */
    const bool only_failures = text_starts_with(text, "-n ") || text_starts_with(text, "-n\t");
    text += only_failures ? 2 + strspn(text + 2, CRONTAB_BLANKS) : 0;
    env_merge(&reader->env, (const struct buffer *const[]){&reader->env}, 1);
    buffer_set(&line->job.env, reader->env.data, reader->env.length);
    field_mark_given(&line->job, JOB_ENV);
    return take_command(reader, text, line, error) && take_variables(line, error) &&
           take_habits(line, error) &&
           set_mail(line, crontab->with_users ? line->timing.user.data : crontab->owner,
                    only_failures, error);
}

static void line_free(struct crontab_line *line)
{
    fields_free(&schedule_fields, &line->timing);
    fields_free(&job_fields, &line->job);
}

static bool add_entry(struct reader *reader, const char *text, struct error *error)
{
    struct crontab *crontab = reader->crontab;
    struct crontab_line line = {reader->file, .number = reader->number};
    if (crontab->count == LIMIT_BULK_JOBS || crontab->bytes > LIMIT_REQUEST_BYTES)
        return error_set(error, ERROR_TOO_LARGE,
                         "past the limit of one import: %d lines, and %s with their variables",
                         LIMIT_BULK_JOBS, size_format(LIMIT_REQUEST_BYTES).text);
    if (!read_entry(reader, text, &line, error)) {
        line_free(&line);
        return false;
    }
    crontab->bytes += strlen(text) + line.job.env.length;
    crontab->lines = xreallocarray(crontab->lines, crontab->count + 1, sizeof line);
    crontab->lines[crontab->count++] = line;
    return true;
}

static bool read_line(struct reader *reader, char *line, struct error *error)
{
    const size_t length = strcspn(line, "\r");
    if (line[length + strspn(line + length, "\r")])
        return error_set(error, ERROR_INVALID,
                         "it has a carriage return within it; save the file with Unix line ends");
    line[length] = '\0';
    line += strspn(line, CRONTAB_BLANKS);
    if (!*line || *line == '#')
        return true;
    return crontab_is_variable(line) ? read_variable(reader, line, error)
                                     : add_entry(reader, line, error);
}

static const char *fault_of_file(const struct buffer *text)
{
    if (input_is_utf16(buffer_text(text), text->length))
        return INPUT_UTF16_ADVICE;
    return strlen(buffer_text(text)) < text->length ? "has a NUL byte, and so is no crontab" : NULL;
}

void crontab_parse(struct crontab *crontab, const char *file, const struct buffer *text)
{
    struct reader reader = {crontab, file, .number = 1};
    AUTO_FREE char *copy =
        xstrdup(buffer_text(text) + text_bom_length(buffer_text(text), text->length));
    if (fault_of_file(text)) {
        say(&reader, &crontab->problems, "the file %s", fault_of_file(text));
        return;
    }
    env_add(&reader.env, "SHELL", "/bin/sh");
    env_add(&reader.env, "PATH", "/usr/bin:/bin");
    size_t problems = 0;
    for (char *rest = copy; rest && problems < PROBLEMS_MOST; reader.number++) {
        struct error error;
        if (read_line(&reader, strsep(&rest, "\n"), &error))
            continue;
        say(&reader, &crontab->problems, "%s", error.message);
        problems += error.reason == ERROR_TOO_LARGE ? PROBLEMS_MOST : 1;
    }
    buffer_free(&reader.env);
}

void crontab_free(struct crontab *crontab)
{
    for (size_t i = 0; i < crontab->count; i++)
        line_free(&crontab->lines[i]);
    free(crontab->lines);
    buffer_free(&crontab->problems);
    buffer_free(&crontab->remarks);
}
