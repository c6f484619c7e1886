/* jansson parses one job at a time, so that each has a line number and only its text is kept. After
 * bad JSON, reading goes on at the next line that begins a job. */
#include "client/bulk/job_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/io/input.h"
#include "client/io/report.h"
#include "common/clock.h"
#include "common/instant.h"
#include "common/job_fields.h"
#include "common/json.h"
#include "common/limits.h"
#include "common/paths.h"
#include "common/pitfalls.h"
#include "common/text.h"

#define BLANKS " \t\r\n"
#define PARSE_FLAGS                                                                                \
    (JSON_DISABLE_EOF_CHECK | JSON_DECODE_ANY | JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL)

const char *const job_file_lists[JOB_FILE_LISTS] = {"after", "after_any"};

struct reader {
    struct job_file *file;
    const char *at, *end, *job_end;
    size_t line;
    int64_t now;
    char *here; /* the current directory, once it is needed */
};

void job_file_die_of_problems(const struct job_file *file)
{
    if (file->problems > 0)
        report_die(report_exit_code(file->first_reason),
                   "%s%zu error%s in %s; nothing was submitted",
                   file->problems == JOB_FILE_PROBLEMS ? "stopped at " : "", file->problems,
                   report_plural((long long)file->problems), file->label);
}

void job_file_report(struct job_file *file, size_t line, const struct error *error)
{
    AUTO_FREE char *text = xasprintf("%s:%zu: %s", file->label, line, error->message);
    report_quote(text);
    if (file->problems++ == 0)
        file->first_reason = error->reason;
    if (file->problems == JOB_FILE_PROBLEMS)
        job_file_die_of_problems(file);
}

static void load(const char *path, const char *label, struct buffer *text)
{
    bool named = strcmp(path, "-") != 0;
    AUTO_CLOSE int fd = named ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (named && fd < 0)
        report_die(EX_NOINPUT, "cannot open %s: %s", path, strerror(errno));
    ssize_t length;
    while ((length = input_read(named ? fd : STDIN_FILENO, text)) > 0) {
        if (input_is_utf16(text->data, text->length))
            report_die(EX_USAGE, "%s " INPUT_UTF16_ADVICE, label);
        if (memchr(text->data + text->length - length, '\0', (size_t)length))
            report_die(EX_USAGE, "%s holds a NUL byte, so it is not JSON in UTF-8", label);
        if (text->length > LIMIT_JOB_FILE_BYTES)
            report_die(EX_USAGE, "%s is past the limit of %s; split it, and use --append", label,
                       size_format(LIMIT_JOB_FILE_BYTES).text);
    }
    if (length < 0)
        report_die(EX_IOERR, "cannot read %s: %s", label, strerror(errno));
}

static void move_to(struct reader *reader, const char *to)
{
    for (; reader->at < to; reader->at++)
        reader->line += *reader->at == '\n';
}

/* Also skips byte order marks, which concatenated files have in the middle. */
static void skip_blanks(struct reader *reader)
{
    for (size_t mark = 1; mark > 0; reader->at += mark) {
        move_to(reader, reader->at + strspn(reader->at, BLANKS));
        mark = text_bom_length(reader->at, (size_t)(reader->end - reader->at));
    }
}

/* One dependency may stand for a list of it, and so may "a,b". */
static void make_list(json_t *job, const char *name)
{
    json_t *value = json_object_get(job, name);
    if (json_is_integer(value))
        json_object_set_new(job, name, json_pack("[O]", value));
    if (!json_is_string(value))
        return;
    json_t *list = json_array();
    AUTO_FREE char *copy = xstrdup(json_string_value(value));
    for (char *rest = copy; rest;) {
        const char *item = strsep(&rest, ",");
        json_array_append_new(list, json_string(item + strspn(item, " ")));
    }
    json_object_set_new(job, name, list);
}

static void make_cwd_absolute(struct reader *reader, json_t *job)
{
    AUTO_BUFFER struct buffer cwd = {0};
    if (!json_bytes_read(json_object_get(job, "cwd"), &cwd) || *buffer_text(&cwd) == '/' ||
        paths_is_in_home(buffer_text(&cwd)))
        return;
    if (!reader->here && !(reader->here = getcwd(NULL, 0)))
        return;
    AUTO_BUFFER struct buffer path = {0};
    buffer_printf(&path, "%s/", reader->here);
    buffer_append(&path, buffer_text(&cwd), cwd.length);
    json_object_set_new(job, "cwd", json_bytes(path.data, path.length));
}

/* As for --at, since the daemon may be in another zone. */
static void resolve_start_time(struct reader *reader, json_t *job)
{
    const char *text = json_string_value(json_object_get(job, "at"));
    struct error error;
    int64_t at = 0;
    if (!text || instant_parse(text, &at, &error))
        return;
    if (instant_parse_local(text, reader->now, &at, &error)) {
        json_object_set_new(job, "at", json_string(time_format(at).text));
        return;
    }
    error_prefix(&error, "at: ");
    job_file_report(reader->file, reader->line, &error);
    json_object_del(job, "at");
}

static void warn_of_pitfalls(struct reader *reader, const struct job_spec *spec)
{
    AUTO_BUFFER struct buffer warnings = {0};
    if (reader->file->hints < JOB_FILE_HINTS)
        pitfalls_of_written_job(spec, &warnings);
    WORDS_FOREACH (warning, &warnings) {
        report_hint("%s:%zu: %s", reader->file->label, reader->line, warning);
        reader->file->hints++;
    }
}

static size_t line_of_key(const struct reader *reader, const char *key)
{
    AUTO_FREE char *quoted = xasprintf("\"%s\":", key);
    const char *found = strstr(reader->at, quoted);
    struct reader ahead = *reader;
    move_to(&ahead, found && found < reader->job_end ? found : reader->at);
    return ahead.line;
}

/* Field by field, so that all of a job's errors are told. */
static bool check_job(struct reader *reader, json_t *job)
{
    struct job_spec spec = {0};
    const struct field_target target = {&job_fields, &spec};
    struct error error;
    size_t before = reader->file->problems;
    const char *key;
    json_t *value;
    json_object_foreach (job, key, value) {
        int index = field_find(&job_fields, key);
        if (index >= 0 && field_read_json(&job_fields, (size_t)index, value, &spec, &error))
            continue;
        if (index < 0) {
            fields_unknown(&target, 1, "", key, &error);
            error_prefix(&error, "unknown field ");
        }
        job_file_report(reader->file, line_of_key(reader, key), &error);
    }
    if (reader->file->problems == before &&
        !(job_spec_check(&spec, &error) && pitfalls_check_assignment(&spec, "`env`", &error)))
        job_file_report(reader->file, reader->line, &error);
    warn_of_pitfalls(reader, &spec);
    fields_free(&job_fields, &spec);
    return reader->file->problems == before;
}

static void add_job(struct reader *reader, json_t *job)
{
    struct job_file *file = reader->file;
    make_cwd_absolute(reader, job);
    resolve_start_time(reader, job);
    for (size_t i = 0; i < JOB_FILE_LISTS; i++)
        make_list(job, job_file_lists[i]);
    bool good = check_job(reader, job);
    if (file->count == file->capacity) {
        file->capacity = file->capacity * 2 + 64;
        file->jobs = xreallocarray(file->jobs, file->capacity, sizeof *file->jobs);
    }
    struct file_job *entry = &file->jobs[file->count++];
    *entry = (struct file_job){reader->line, file->texts.length,
                               .name = json_incref(json_object_get(job, "name"))};
    for (size_t i = 0; i < JOB_FILE_LISTS; i++) {
        json_t *list = json_object_get(job, job_file_lists[i]);
        entry->lists[i] = good && json_is_array(list) ? json_incref(list) : NULL;
        json_object_del(job, job_file_lists[i]);
    }
    json_append(&file->texts, job);
    buffer_append(&file->texts, "", 1);
}

static bool refuse_syntax(struct reader *reader, size_t line, const char *problem)
{
    struct error error;
    error_set(&error, ERROR_INVALID, "%s", problem);
    job_file_report(reader->file, line, &error);
    reader->file->incomplete = true;
    return false;
}

/* False for bad JSON. */
static bool read_job(struct reader *reader, const char *limit)
{
    json_error_t problem;
    json_auto_t *job = json_loadb(reader->at, (size_t)(limit - reader->at), PARSE_FLAGS, &problem);
    if (!job) {
        bool short_of_end = json_error_code(&problem) == json_error_premature_end_of_input;
        AUTO_FREE char *text =
            xasprintf("not JSON: %s", short_of_end ? "the job is not closed" : problem.text);
        return refuse_syntax(reader, reader->line + (short_of_end ? 0 : (size_t)problem.line - 1),
                             text);
    }
    if (!json_is_object(job))
        return refuse_syntax(reader, reader->line,
                             "a job is an object, such as {\"argv\": [\"date\"]}");
    reader->job_end = reader->at + problem.position;
    add_job(reader, job);
    move_to(reader, reader->job_end);
    return true;
}

/* A job may take several lines, but a brace at the start of a line begins the next. */
static void read_lines(struct reader *reader)
{
    for (const char *limit = reader->at; skip_blanks(reader), reader->at < reader->end;) {
        if (reader->at >= limit) {
            limit = memmem(reader->at, (size_t)(reader->end - reader->at), "\n{", 2);
            limit = limit ? limit : reader->end;
        }
        if (!read_job(reader, limit))
            move_to(reader, limit);
    }
}

/* After a bad job, moves to the next line that begins with a brace at the same indentation. */
static bool skip_element(struct reader *reader, const char *start)
{
    const char *newline = reader->at;
    while (newline > start && strchr(" \t", newline[-1]))
        newline--;
    AUTO_FREE char *lead = xasprintf("\n%.*s{", (int)(reader->at - newline), newline);
    const char *next = memmem(reader->at, (size_t)(reader->end - reader->at), lead, strlen(lead));
    if (next)
        move_to(reader, next);
    return next != NULL;
}

static void read_array(struct reader *reader)
{
    const char *start = reader->at++;
    size_t opened = reader->line;
    while (skip_blanks(reader), *reader->at && *reader->at != ']') {
        if (!read_job(reader, reader->end)) {
            if (!skip_element(reader, start))
                return;
            continue;
        }
        size_t line = reader->line;
        skip_blanks(reader);
        if (*reader->at == ',')
            reader->at++;
        else if (*reader->at && *reader->at != ']')
            refuse_syntax(reader, line, "not JSON: a comma or ] must follow the job");
    }
    if (!*reader->at) {
        refuse_syntax(reader, opened, "not JSON: the array is not closed");
        return;
    }
    reader->at++;
    skip_blanks(reader);
    if (*reader->at)
        refuse_syntax(reader, reader->line, "not JSON: there is text after the array");
}

void job_file_read(struct job_file *file, const char *path)
{
    *file = (struct job_file){.label = strcmp(path, "-") == 0 ? "stdin" : path};
    AUTO_BUFFER struct buffer text = {0};
    load(path, file->label, &text);
    struct reader reader = {file, text.data, text.data + text.length, .line = 1,
                            .now = clock_wall_ms()};
    skip_blanks(&reader);
    if (*reader.at == '[')
        read_array(&reader);
    else
        read_lines(&reader);
    free(reader.here);
}

void job_file_free(struct job_file *file)
{
    for (struct file_job *job = file->jobs; job < file->jobs + file->count; job++) {
        json_decref(job->name);
        for (size_t i = 0; i < JOB_FILE_LISTS; i++)
            json_decref(job->lists[i]);
    }
    free(file->jobs);
    buffer_free(&file->texts);
}
