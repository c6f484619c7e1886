#include "client/crontab/differences.h"

#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/io/json.h"
#include "client/io/report.h"
#include "client/rpc/rpc.h"
#include "client/rpc/service_hint.h"
#include "common/account.h"
#include "common/env.h"
#include "common/pitfalls.h"

static bool is_on_path(const char *path, const char *program)
{
    AUTO_FREE char *folders = xstrdup(path ? path : "");
    for (char *rest = folders; rest;) {
        AUTO_FREE char *file = xasprintf("%s/%s", strsep(&rest, ":"), program);
        if (access(file, X_OK) == 0)
            return true;
    }
    return false;
}

static void check_user(const struct crontab *crontab, const struct crontab_line *line)
{
    struct error error;
    const char *command = line->job.command.data;
    AUTO_FREE char *first = xasprintf("%.*s", (int)strcspn(command, " \t"), command);
    if (line->timing.user.length && !account_check_name(line->timing.user.data, &error))
        report_warning("%s:%zu: %s, so its runs fail until there is", line->file, line->number,
                       error.message);
    if (!crontab->with_users && getpwnam(first) &&
        !is_on_path(env_find(&line->job.env, "PATH"), first))
        report_warning("%s:%zu: %s is no program, but a user; --with-users reads it as that",
                       line->file, line->number, first);
}

static void check_job(const struct crontab_line *line)
{
    AUTO_BUFFER struct buffer warnings = {0};
    if (strcmp(line->job.shell.data, "/bin/sh") == 0)
        pitfalls_of_line(line->job.command.data, &warnings);
    pitfalls_of_notices(&line->job, &warnings);
    WORDS_FOREACH (warning, &warnings)
        report_warning("%s:%zu: %s", line->file, line->number, warning);
}

static void report_mail(const struct crontab *crontab)
{
    bool mails = false, on_output = false, can_mail = is_on_path(getenv("PATH"), "sendmail");
    for (const struct crontab_line *line = crontab->lines; line < crontab->lines + crontab->count;
         line++) {
        const struct buffer *when =
            field_given(&line->job, JOB_MAIL_ON) ? &line->job.mail_on : &line->job.notify_on;
        mails |= line->job.mail.length > 0;
        on_output |= line->job.mail.length && when->length == sizeof "output" &&
                     strcmp(when->data, "output") == 0;
        can_mail = can_mail || is_on_path(env_find(&line->job.env, "PATH"), "sendmail");
    }
    if (on_output)
        report_note("as under cron, output is mailed and a silent failure is not; "
                    "--notify-on output,failure mails both");
    if (mails && !can_mail && !is_on_path("/usr/sbin:/usr/lib", "sendmail"))
        report_warning("there is no sendmail here, so mail will fail; --mail '' turns it off");
}

static void report_pool(struct conn *conn, const struct job_spec *job)
{
    const char *name = job->pool.length ? job->pool.data : DEFAULT_POOL;
    json_auto_t *pool = rpc_read(conn, "pool.get", json_pack("{ss}", "pool", name));
    report_note("unlike under cron, runs wait for a free worker, and pool %s has at most %lld",
                name, json_get_int(pool, "max_size"));
}

void differences_report(const struct crontab *crontab, struct conn *conn)
{
    const struct crontab_line *first = crontab->lines;
    report_note("unlike under cron, the runs of a line do not overlap: a time that comes during a "
                "run is missed");
    report_note(
        "%s",
        first->timing.missed == MAKE_UP_NONE
            ? "missed runs are counted, and as under cron not made up; --missed once does that"
            : "unlike under cron, missed runs are made up, also after the machine was off");
    report_mail(crontab);
    if (conn) {
        report_pool(conn, &first->job);
        service_hint(conn);
    }
    report_note(
        "the crontab is unchanged, so cron goes on running these lines until you remove them");
    WORDS_FOREACH (remark, &crontab->remarks)
        report_warning("%s", remark);
    for (size_t i = 0; i < crontab->count; i++) {
        check_user(crontab, &crontab->lines[i]);
        check_job(&crontab->lines[i]);
    }
}
