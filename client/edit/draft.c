/* The text is a job file of one job. Only the fields that differ from what was shown are changes,
 * so a size that is shown rounded stays exact, and what is not shown stays as it is. */
#include "client/edit/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/bulk/job_file.h"
#include "client/io/input.h"
#include "client/io/output.h"
#include "client/io/program.h"
#include "client/io/report.h"
#include "client/submit/submission.h"
#include "client/view/details.h"
#include "common/limits.h"
#include "common/shell_line.h"

#define SUFFIX ".json"

static char *path;
static struct buffer first_text; /* the job as it was shown */
static char *retype;

static bool read_text(const char *file, struct buffer *text)
{
    AUTO_CLOSE int fd = open(file, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && input_read_at_least(fd, text, LIMIT_REQUEST_BYTES + 1);
}

void draft_discard(void)
{
    if (path)
        unlink(path);
    free(path);
    path = NULL;
}

bool draft_is_changed(void)
{
    AUTO_BUFFER struct buffer text = {0};
    return path && read_text(path, &text) && text.length && !buffer_equal(&text, &first_text);
}

static void keep_if_changed(void)
{
    AUTO_BUFFER struct buffer quoted = {0};
    if (!draft_is_changed()) {
        draft_discard();
        return;
    }
    shell_line_append_quoted(&quoted, path);
    report_note("your text is kept; to go on with it: poolctl %s --file %s", retype, quoted.data);
}

static bool is_shown(const struct field *field)
{
    const size_t index = (size_t)(field - job_fields.fields);
    return index <= JOB_ARGS || !(field->tags & (TAG_NO_FLAG | TAG_SWITCH));
}

/* 1h, 4GiB and 022, as a person writes them. */
static json_t *as_written(const struct field *field, const json_t *fields)
{
    AUTO_BUFFER struct buffer text = {0};
    if (field->type != FIELD_DURATION && field->type != FIELD_SIZE && field->type != FIELD_UMASK)
        return json_incref(json_object_get(fields, field->name));
    details_append_field(&text, field, fields);
    return json_string(buffer_text(&text));
}

static json_t *shown_fields(const json_t *fields)
{
    json_t *shown = json_object();
    for (const struct field *field = job_fields.fields; field < job_fields.fields + JOB_FIELD_COUNT;
         field++)
        if (is_shown(field) && json_object_get(fields, field->name))
            json_object_set_new(shown, field->name, as_written(field, fields));
    return shown;
}

/* A field a line. */
static void format(json_t *shown, struct buffer *text)
{
    const char *name, *lead = "{\n";
    const json_t *value;
    json_object_foreach (shown, name, value) {
        buffer_printf(text, "%s  \"%s\": ", lead, name);
        output_append_json(text, value);
        lead = ",\n";
    }
    buffer_printf(text, "\n}\n");
}

static void create_file(const struct buffer *text)
{
    const char *folder = getenv("TMPDIR");
    AUTO_FREE char *name =
        xasprintf("%s/poolctl-job-XXXXXX" SUFFIX, folder && *folder ? folder : "/tmp");
    AUTO_CLOSE int fd = mkostemps(name, strlen(SUFFIX), O_CLOEXEC);
    const int failure = fd < 0 ? errno : -output_write(fd, buffer_text(text), text->length);
    if (failure && fd >= 0)
        unlink(name);
    if (failure)
        report_die(EX_IOERR, "cannot write %s: %s", name, strerror(failure));
    path = xstrdup(name);
    atexit(keep_if_changed);
    at_quick_exit(keep_if_changed);
}

/* Its stdout is our stderr, since ours may be read for the id of a copy. */
static void run_editor(void)
{
    const char *editor = getenv("EDITOR"), *visual = getenv("VISUAL");
    editor = editor && *editor ? editor : visual && *visual ? visual : "vi";
    AUTO_BUFFER struct buffer words = {0};
    buffer_printf(&words, "/bin/sh%c-c%c%s \"$@\"%csh%c%s%c", 0, 0, editor, 0, 0, path, 0);
    const int code = program_run(&words, isatty(STDOUT_FILENO) ? STDOUT_FILENO : STDERR_FILENO);
    if (code != 0)
        report_die(EXIT_UNSUCCESSFUL, "the editor, %s, exited with %d; nothing was changed", editor,
                   code);
}

static json_t *read_job(void)
{
    struct job_file file;
    job_file_read(&file, path);
    if (file.problems == 0 && file.count == 0)
        report_die(EXIT_UNSUCCESSFUL, "the text is empty; nothing was changed");
    if (file.problems > 0 || file.count > 1)
        report_die(EX_USAGE, "%snothing was changed",
                   file.problems ? "" : "the text must be one job; ");
    json_t *job = json_loads(file.texts.data, JSON_ALLOW_NUL, NULL);
    for (size_t i = 0; i < JOB_FILE_LISTS; i++)
        if (file.jobs[0].lists[i])
            json_object_set(job, job_file_lists[i], file.jobs[0].lists[i]);
    job_file_free(&file);
    return job;
}

static void find_changes(const json_t *shown, const json_t *edited, struct job_changes *changes)
{
    struct error error;
    for (size_t i = 0; i < JOB_FIELD_COUNT; i++) {
        const json_t *before = json_object_get(shown, job_fields.fields[i].name);
        const json_t *after = json_object_get(edited, job_fields.fields[i].name);
        if (before == after || json_equal(before, after))
            continue;
        if (!field_read_json(&job_fields, i, after, &changes->set, &error))
            report_die_of(&error);
        if (i == JOB_ENV || !field_given(&changes->set, i))
            field_mark_given(changes->unset, i);
    }
}

void draft_edit(struct conn *conn, struct draft_request request, struct job_changes *changes)
{
    json_auto_t *shown = shown_fields(request.fields);
    AUTO_BUFFER struct buffer kept = {0};
    if (request.file && !read_text(request.file, &kept))
        report_die(EX_NOINPUT, "cannot read %s: %s", request.file, strerror(errno));
    format(shown, &first_text);
    retype = xstrdup(request.retype);
    create_file(request.file ? &kept : &first_text);
    run_editor();
    json_auto_t *edited = read_job();
    find_changes(shown, edited, changes);
    submission_resolve_last(conn, &changes->set);
}
