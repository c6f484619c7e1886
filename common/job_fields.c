#include "common/job_fields.h"

#include "common/limits.h"
#include "common/paths.h"
#include "common/pool_fields.h"

#define AT(member) offsetof(struct job_spec, member)

static const struct field fields[] = {
    [JOB_ARGV] = {"argv", FIELD_WORDS, AT(argv),
                  .help = "The program and its arguments, run with no shell"},
    [JOB_COMMAND] = {"command", FIELD_BYTES, AT(command), .flag = 'c', .value_name = "LINE",
                     .help = "A line for /bin/sh"},
    [JOB_ARGS] = {"args", FIELD_WORDS, AT(args), .help = "The command's $1, $2 and so on"},
    [JOB_POOL] = {"pool", FIELD_NAME, AT(pool), .fallback = DEFAULT_POOL, .flag = 'p',
                  .help = "The pool to run in"},
    [JOB_NAME] = {"name", FIELD_LABEL, AT(name), .flag = 'n',
                  .help = "A label to select the job by"},
    [JOB_CWD] = {"cwd", FIELD_BYTES, AT(cwd), .flag = 'C', .value_name = "DIR",
                 .help = "The directory to run in"},
    [JOB_UMASK] = {"umask", FIELD_UMASK, AT(umask), .fallback = "022",
                   .help = "The file creation mask, in octal"},
    [JOB_BASE_ENV] = {"base_env", FIELD_ENV, AT(base_env), .help = "The environment to start from"},
    [JOB_ENV] = {"env", FIELD_ENV, AT(env), .flag = 'e',
                 .help = "Set a variable; K alone passes on the caller's"},
    [JOB_STDIN] = {"stdin", FIELD_DATA, AT(input), .max = LIMIT_STDIN_BYTES, .flag = 'i',
                   .help = "Store stdin, as the job's input"},
    [JOB_MERGE_OUTPUT] = {"merge_output", FIELD_BOOL, AT(merge_output),
                          .help = "Send stderr to stdout, in order"},
    [JOB_PRIORITY] = {"priority", FIELD_INT, AT(priority), .min = INT32_MIN, .max = INT32_MAX,
                      .help = "Higher runs first"},
    [JOB_TIMEOUT] = {"timeout", FIELD_DURATION, AT(timeout), .min = 1, .unbounded = true,
                     .help = "End the job after this long"},
    [JOB_KILL_GRACE] = {"kill_grace", FIELD_DURATION, AT(kill_grace),
                        .help = "The time between TERM and KILL"},
    [JOB_MAX_OUTPUT] = {"max_output", FIELD_SIZE, AT(max_output), .unbounded = true,
                        .help = "How much of each output stream to keep"},
    [JOB_RETRIES] = {"retries", FIELD_INT, AT(retries), .max = LIMIT_RETRIES,
                     .help = "How often to try again after a failure"},
    [JOB_RETRY_DELAY] = {"retry_delay", FIELD_DURATION, AT(retry_delay),
                         .help = "The wait before the first retry; it doubles"},
    [JOB_REQUEUE] = {"requeue", FIELD_BOOL, AT(requeue),
                     .help = "Run again if a stop or a reboot cuts it short"},
    [JOB_KEY] = {"key", FIELD_LABEL, AT(key), .help = "Make no second job with this key"},
    [JOB_BATCH] = {"batch", FIELD_LABEL, AT(batch), .flag = 'b', .help = "The batch to join"},
    [JOB_AFTER] = {"after", FIELD_REFS, AT(after), .help = "Ids or @batch that must succeed first"},
    [JOB_AFTER_ANY] = {"after_any", FIELD_REFS, AT(after_any),
                       .help = "Ids or @batch that must end first"},
    [JOB_HOLD] = {"hold", FIELD_BOOL, AT(hold), .help = "Wait for `release`"},
    [JOB_DELAY] = {"delay", FIELD_DURATION, AT(delay),
                   .help = "Start no sooner than this from now"},
    [JOB_AT] = {"at", FIELD_TIME, AT(at),
                .help = "Start no sooner than 8pm, 'friday 20:00' or '2027-03-01 09:00'"},
};

const struct field_table job_fields = FIELD_TABLE(fields);

bool job_spec_check(const struct job_spec *spec, struct error *error)
{
    bool has_argv = field_given(spec, JOB_ARGV), has_command = field_given(spec, JOB_COMMAND);

    if (has_argv && has_command)
        return error_set(error, ERROR_INVALID, "a job takes argv or command, not both");
    if (!has_argv && !has_command)
        return error_set(error, ERROR_INVALID, "a job needs argv or command");
    if (has_argv && spec->args.length > 0)
        return error_set(error, ERROR_INVALID, "args: goes only with command; add them to argv");
    if (has_argv && !*buffer_text(&spec->argv))
        return error_set(error, ERROR_INVALID, "argv: the first item must name a program");
    if (has_command && spec->command.length == 0)
        return error_set(error, ERROR_INVALID, "command: cannot be empty");
    if (field_given(spec, JOB_DELAY) && field_given(spec, JOB_AT))
        return error_set(error, ERROR_INVALID, "a job takes delay or at, not both");
    if (field_given(spec, JOB_CWD) && *buffer_text(&spec->cwd) != '/' &&
        !paths_is_in_home(buffer_text(&spec->cwd)))
        return error_set(error, ERROR_INVALID,
                         "cwd: \"%.200s\" is not an absolute path, nor one that begins with ~/",
                         buffer_text(&spec->cwd));
    return true;
}

void job_spec_words(const struct job_spec *spec, struct buffer *words)
{
    if (spec->argv.length > 0) {
        buffer_append(words, spec->argv.data, spec->argv.length);
        return;
    }
    buffer_append_word(words, "/bin/sh");
    buffer_append_word(words, "-c");
    /* The shell would take such a line for its own options. */
    if (*buffer_text(&spec->command) == '-' || *buffer_text(&spec->command) == '+')
        buffer_append_word(words, "--");
    buffer_append_word(words, buffer_text(&spec->command));
    buffer_append_word(words, "sh");
    buffer_append(words, spec->args.data, spec->args.length);
}

void job_spec_directory(const struct job_spec *spec, const char *home, struct buffer *directory)
{
    AUTO_FREE char *path =
        paths_expand_home(field_given(spec, JOB_CWD) ? buffer_text(&spec->cwd) : "~", home);

    buffer_set_text(directory, path);
}
