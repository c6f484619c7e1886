/* What a submitter says about a job. */
#pragma once

#include "common/field.h"

#define DEFAULT_POOL "default"

/* To add a field, add a row at the end. From it come the JOB_ constant, the member of struct
 * job_spec, the key in YAML and JSON, the flag with its help and completion, its storage, and its
 * place in the job's record. Jobs that were stored without it have its default. Then run
 * `make schema`, and describe the field in docs/commands.md: a test checks each.
 *
 *   ROW(id, name, type, member, options...)               the options are those of struct field
 *   POOL_ROW(id, name, type, member, default, options...) also a key in a pool's `defaults`
 *
 * The default of a POOL_ROW is text or NULL, and takes the place of `.fallback`.
 *
 * Stored jobs depend on the order of the rows up to JOB_ITEMS. Later ones are stored by name, as
 * JSON, so a release must go on reading every value that an earlier one took. */
/* clang-format off */
#define JOB_FIELDS(ROW, POOL_ROW) \
    ROW(JOB_ARGV, "argv", FIELD_WORDS, argv, .tags = TAG_NO_FLAG | TAG_UNRECORDED, \
        .help = "The program and its arguments, run with no shell") \
    ROW(JOB_COMMAND, "command", FIELD_BYTES, command, .flag = 'c', .value_name = "LINE", \
        .tags = TAG_UNRECORDED | TAG_UNIMPORTED, \
        .help = "A line for /bin/sh, or the shell that is named") \
    ROW(JOB_ARGS, "args", FIELD_WORDS, args, .tags = TAG_NO_FLAG | TAG_UNRECORDED, \
        .help = "The command's $1, $2 and so on") \
    ROW(JOB_POOL, "pool", FIELD_NAME, pool, .fallback = DEFAULT_POOL, .flag = 'p', \
        .tags = TAG_UNRECORDED | TAG_FILTER, .help = "The pool to run in") \
    ROW(JOB_NAME, "name", FIELD_LABEL, name, .flag = 'n', \
        .tags = TAG_UNSCHEDULED | TAG_UNRECORDED | TAG_FILTER, \
        .help = "A label to select the job by") \
    ROW(JOB_CWD, "cwd", FIELD_BYTES, cwd, .flag = 'C', .value_name = "DIR", .derived = true, \
        .tags = TAG_UNRECORDED, .help = "The directory to run in") \
    ROW(JOB_UMASK, "umask", FIELD_UMASK, umask, .fallback = "022", \
        .help = "The file creation mask, in octal") \
    ROW(JOB_BASE_ENV, "base_env", FIELD_ENV, base_env, .tags = TAG_NO_FLAG | TAG_PRIVATE, \
        .help = "The environment to start from") \
    ROW(JOB_ENV, "env", FIELD_ENV, env, .flag = 'e', .tags = TAG_PRIVATE, \
        .help = "Set a variable; K alone passes on the caller's") \
    ROW(JOB_STDIN, "stdin", FIELD_DATA, input, .max = LIMIT_STDIN_BYTES, .flag = 'i', \
        .tags = TAG_SWITCH | TAG_UNSHARED | TAG_PRIVATE | TAG_UNIMPORTED, \
        .help = "Store stdin, as the job's input") \
    ROW(JOB_MERGE_OUTPUT, "merge_output", FIELD_BOOL, merge_output, .derived = true, \
        .help = "Send stderr to stdout, in order") \
    ROW(JOB_PRIORITY, "priority", FIELD_INT, priority, .min = INT32_MIN, .max = INT32_MAX, \
        .derived = true, .tags = TAG_UNRECORDED, .help = "Higher runs first") \
    POOL_ROW(JOB_TIMEOUT, "timeout", FIELD_DURATION, timeout, "none", .min = 1, .unbounded = true, \
        .help = "End the job after this long") \
    POOL_ROW(JOB_KILL_GRACE, "kill_grace", FIELD_DURATION, kill_grace, "10s", \
        .help = "The time between TERM and KILL") \
    POOL_ROW(JOB_MAX_OUTPUT, "max_output", FIELD_SIZE, max_output, "1GiB", .unbounded = true, \
        .help = "How much of each output stream to keep") \
    POOL_ROW(JOB_RETRIES, "retries", FIELD_INT, retries, "0", .max = LIMIT_RETRIES, \
        .help = "How often to try again after a failure") \
    POOL_ROW(JOB_RETRY_DELAY, "retry_delay", FIELD_DURATION, retry_delay, "1s", \
        .help = "The wait before the first retry; it doubles") \
    ROW(JOB_REQUEUE, "requeue", FIELD_BOOL, requeue, .derived = true, \
        .help = "Run again if a stop or a reboot cuts it short") \
    ROW(JOB_KEY, "key", FIELD_LABEL, key, .tags = TAG_UNSHARED | TAG_UNSCHEDULED | TAG_UNRECORDED, \
        .help = "Make no second job with this key") \
    /* NAME or NAME:N. A stored job has the batch's id instead. */ \
    ROW(JOB_BATCH, "batch", FIELD_LABEL, batch, .flag = 'b', .tags = TAG_UNRECORDED | TAG_FILTER, \
        .help = "The batch to join") \
    ROW(JOB_AFTER, "after", FIELD_REFS, after, .tags = TAG_UNSCHEDULED | TAG_UNRECORDED, \
        .help = "Ids, last or @batch that must succeed first") \
    ROW(JOB_AFTER_ANY, "after_any", FIELD_REFS, after_any, \
        .tags = TAG_UNSCHEDULED | TAG_UNRECORDED, \
        .help = "Ids, last or @batch that must end first") \
    ROW(JOB_HOLD, "hold", FIELD_BOOL, hold, .tags = TAG_UNSCHEDULED | TAG_UNRECORDED, \
        .help = "Wait for `release`") \
    /* In place of these two, a stored job has a due time. */ \
    ROW(JOB_DELAY, "delay", FIELD_DURATION, delay, .tags = TAG_UNSCHEDULED | TAG_UNRECORDED, \
        .help = "Start no sooner than this from now") \
    ROW(JOB_AT, "at", FIELD_TIME, at, .tags = TAG_UNSCHEDULED | TAG_UNRECORDED, \
        .help = "Start no sooner than 8pm, 'friday 20:00' or '2027-03-01 09:00'") \
    /* Of each of these, 0 asks for nothing. */ \
    POOL_ROW(JOB_CPUS, "cpus", FIELD_AMOUNT, cpus, NULL, \
        .help = "Reserve so many CPUs, or a part of one") \
    POOL_ROW(JOB_MEMORY, "memory", FIELD_SIZE, memory, NULL, .automatic = true, \
        .check = job_check_memory, .help = "Reserve this much, and fail past it; auto learns it") \
    POOL_ROW(JOB_GPUS, "gpus", FIELD_AMOUNT, gpus, NULL, .check = job_check_gpus, \
        .help = "Reserve so many GPUs, or a part of one") \
    POOL_ROW(JOB_USES, "uses", FIELD_COUNTS, uses, NULL, \
        .help = "Reserve one, or N, of a resource that the config names") \
    ROW(JOB_ITEMS, "items", FIELD_BYTES, items, \
        .tags = TAG_NO_FLAG | TAG_UNSCHEDULED | TAG_UNRECORDED, \
        .help = "What it works on, as batch.items is to give it back") \
    POOL_ROW(JOB_SHELL, "shell", FIELD_BYTES, shell, NULL, .value_name = "PATH", \
        .help = "The shell for a command line, in place of /bin/sh") \
    ROW(JOB_SLOT_MARK, "slot_mark", FIELD_LABEL, slot_mark, .tags = TAG_NO_FLAG | TAG_UNSCHEDULED, \
        .help = "Text in its words, env and cwd that becomes its slot") \
    ROW(JOB_UPLOAD, "upload", FIELD_NAME, upload, \
        .tags = TAG_NO_FLAG | TAG_UNSCHEDULED | TAG_UNRECORDED, .help = "The upload that is its stdin") \
    ROW(JOB_CWD_OPTIONAL, "cwd_optional", FIELD_BOOL, cwd_optional, .derived = true, \
        .help = "Run in / if the directory cannot be entered") \
    ROW(JOB_ENV_FILE, "env_file", FIELD_LIST, env_file, .value_name = "FILE", \
        .help = "Read variables from this file at each start") \
    ROW(JOB_LEFTOVERS, "leftovers", FIELD_CHOICE, leftovers, .fallback = "kill", \
        .choices = FIELD_CHOICES("kill", "wait", "keep"), \
        .help = "For processes that outlive the main one") \
    NOTICE_FIELDS(POOL_ROW) \
    ROW(JOB_TTY, "tty", FIELD_BOOL, tty, .derived = true, \
        .help = "Give it a terminal, which `attach` joins") \
    ROW(JOB_TTY_ROWS, "tty_rows", FIELD_INT, tty_rows, .min = 1, .max = UINT16_MAX, \
        .fallback = "24", .tags = TAG_NO_FLAG | TAG_UNRECORDED, \
        .help = "The height of its terminal, until a client is attached") \
    ROW(JOB_TTY_COLUMNS, "tty_columns", FIELD_INT, tty_columns, .min = 1, .max = UINT16_MAX, \
        .fallback = "80", .tags = TAG_NO_FLAG | TAG_UNRECORDED, \
        .help = "The width of its terminal, until a client is attached")

/* A batch has these too. */
#define NOTICE_FIELDS(POOL_ROW) \
    POOL_ROW(JOB_NOTIFY, "notify", FIELD_BYTES, notify, NULL, .value_name = "LINE", \
        .max = LIMIT_ITEM_BYTES, .help = "A shell line to run once it has ended") \
    POOL_ROW(JOB_MAIL, "mail", FIELD_LIST, mail, NULL, .value_name = "ADDRESS", \
        .separators = ", \t", .check_item = job_check_address, \
        .help = "Whom to mail once it has ended") \
    POOL_ROW(JOB_NOTIFY_ON, "notify_on", FIELD_LIST, notify_on, NULL, .value_name = "LIST", \
        .separators = ", ", .choices = notice_triggers, .help = "Notify and mail only on these") \
    POOL_ROW(JOB_MAIL_ON, "mail_on", FIELD_LIST, mail_on, NULL, .value_name = "LIST", \
        .separators = ", ", .choices = notice_triggers, .help = "Mail on these instead")
/* clang-format on */

enum job_field { JOB_FIELDS(FIELD_ID, FIELD_ID) JOB_FIELD_COUNT };

struct job_spec {
    uint64_t given[FIELD_GIVEN_WORDS(JOB_FIELD_COUNT)];
    JOB_FIELDS(FIELD_MEMBER, FIELD_MEMBER)
};

extern const struct field_table job_fields;
extern const char *const notice_triggers[];

bool job_check_memory(int64_t bytes, struct error *error);
bool job_check_gpus(int64_t amount, struct error *error);
bool job_check_address(const char *address, struct error *error);

static inline bool job_spec_has_notices(const struct job_spec *spec)
{
    return spec->notify.length || spec->mail.length;
}

static inline bool job_spec_has_needs(const struct job_spec *spec)
{
    return spec->cpus || spec->memory || spec->gpus || spec->uses.length;
}

/* Adds the given fields to `object`: those with TAG_PRIVATE, or the others. */
void job_spec_write_part(const struct job_spec *spec, bool private_part, json_t *object);
/* Adds the fields that a job's record shows as they are, whether given or not. */
void job_spec_write_settings(const struct job_spec *spec, json_t *record);
/* The rules that span fields: one of argv and command, args only with command, a program that
 * is not empty, a cwd that begins with / or ~/, not both delay and at, nor stdin and upload. */
bool job_spec_check(const struct job_spec *spec, struct error *error);
/* Appends the words to execute: argv, or the shell with -c, the command and its args. */
void job_spec_words(const struct job_spec *spec, struct buffer *words);
/* Sets the directory that the job runs in, for a user with this home. */
void job_spec_directory(const struct job_spec *spec, const char *home, struct buffer *directory);
/* Appends the words of env_file, with that home in place of ~. */
void job_spec_env_files(const struct job_spec *spec, const char *home, struct buffer *files);
/* Puts the slot in place of each slot_mark. The spec then borrows the changed fields from `filled`,
 * which is zeroed, and for the caller to free. */
void job_spec_put_slot(struct job_spec *spec, int64_t slot, struct job_spec *filled);
