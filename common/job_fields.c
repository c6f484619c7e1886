#include "common/job_fields.h"

#include <ctype.h>

#include "common/limits.h"
#include "common/paths.h"

#define ROW(id, name, type, member, ...)                                                           \
    {name, type, offsetof(struct job_spec, member), __VA_ARGS__},
#define IS_TEXT(fallback) _Generic(fallback, void * : false, default : true)
/* With a default, the pool always has a value for the job. */
#define POOL_ROW(id, name, type, member, fallback, ...)                                            \
    ROW(id, name, type, member, .derived = IS_TEXT(fallback), __VA_ARGS__)

const char *const notice_triggers[] = {"failure", "success", "output", "recovery", "missed", NULL};

static const struct field fields[] = {JOB_FIELDS(ROW, POOL_ROW)};

const struct field_table job_fields = FIELD_TABLE(fields);

bool job_check_memory(int64_t bytes, struct error *error)
{
    return bytes == 0 || bytes >= 1 << 20 ||
           error_set(error, ERROR_INVALID,
                     "%s is below 1MiB; a bare number is bytes, so add a unit, as in 4G",
                     size_format(bytes).text);
}

bool job_check_gpus(int64_t amount, struct error *error)
{
    return amount < AMOUNT_ONE || amount % AMOUNT_ONE == 0 ||
           error_set(error, ERROR_INVALID, "%s is neither whole cards nor a part of one",
                     amount_format(amount).text);
}

/* Narrower than mail allows, so that an address is safe in a header and as sendmail's argument. */
bool job_check_address(const char *address, struct error *error)
{
    const char *end = address;

    while (isalnum((unsigned char)*end) || *end == '_' ||
           (end > address && *end && strchr("@.+-=%'", *end)))
        end++;
    return (!*end && end - address <= 254) ||
           error_set(error, ERROR_INVALID,
                     "\"%.80s\" is not an address; write a user's name or NAME@HOST, with no <>",
                     address);
}

void job_spec_write_part(const struct job_spec *spec, bool private_part, json_t *object)
{
    for (size_t i = 0; i < JOB_FIELD_COUNT; i++)
        if (field_given(spec, i) && (bool)(fields[i].tags & TAG_PRIVATE) == private_part)
            field_write(&job_fields, i, spec, object);
}

void job_spec_write_settings(const struct job_spec *spec, json_t *record)
{
    for (size_t i = 0; i < JOB_FIELD_COUNT; i++)
        if (!(fields[i].tags & (TAG_PRIVATE | TAG_UNRECORDED)))
            field_write(&job_fields, i, spec, record);
}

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
    if (field_given(spec, JOB_STDIN) && field_given(spec, JOB_UPLOAD))
        return error_set(error, ERROR_INVALID, "a job takes stdin or upload, not both");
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
    const char *shell = spec->shell.length ? spec->shell.data : "/bin/sh";
    buffer_append_word(words, shell);
    buffer_append_word(words, "-c");
    /* The shell would take such a line for its own options. */
    if (*buffer_text(&spec->command) == '-' || *buffer_text(&spec->command) == '+')
        buffer_append_word(words, "--");
    buffer_append_word(words, buffer_text(&spec->command));
    buffer_append_word(words, basename(shell));
    buffer_append(words, spec->args.data, spec->args.length);
}

void job_spec_directory(const struct job_spec *spec, const char *home, struct buffer *directory)
{
    AUTO_FREE char *path =
        paths_expand_home(field_given(spec, JOB_CWD) ? buffer_text(&spec->cwd) : "~", home);

    buffer_set_text(directory, path);
}

void job_spec_env_files(const struct job_spec *spec, const char *home, struct buffer *files)
{
    WORDS_FOREACH (file, &spec->env_file) {
        const size_t optional = *file == '-';
        AUTO_FREE char *path = paths_expand_home(file + optional, home);

        buffer_append(files, "-", optional);
        buffer_append_word(files, path);
    }
}

static void put_slot(struct buffer *text, const struct buffer *mark, int64_t slot,
                     struct buffer *filled)
{
    const char *at = buffer_text(text), *end = at + text->length;

    for (const char *found; (found = memmem(at, (size_t)(end - at), mark->data, mark->length));
         at = found + mark->length) {
        buffer_append(filled, at, (size_t)(found - at));
        buffer_printf(filled, "%lld", (long long)slot);
    }
    buffer_append(filled, at, (size_t)(end - at));
    *text = *filled;
}

void job_spec_put_slot(struct job_spec *spec, int64_t slot, struct job_spec *filled)
{
    if (spec->slot_mark.length == 0)
        return;
    put_slot(&spec->argv, &spec->slot_mark, slot, &filled->argv);
    put_slot(&spec->args, &spec->slot_mark, slot, &filled->args);
    put_slot(&spec->env, &spec->slot_mark, slot, &filled->env);
    put_slot(&spec->cwd, &spec->slot_mark, slot, &filled->cwd);
}
