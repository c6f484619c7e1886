#include "daemon/worker/command.h"

#include "common/env.h"
#include "common/env_file.h"
#include "common/limits.h"
#include "common/outcome_reason.h"
#include "common/tree.h"
#include "common/units.h"

#define READ_TIMEOUT_MS 60000

/* What the reader of a file has written. The host's context belongs to its other callbacks. */
static struct buffer written[STREAM_COUNT];

static size_t keep_written(UNUSED void *context, enum stream stream, const char *data,
                           size_t length)
{
    buffer_append(&written[stream], data, length);
    return length;
}

static void run_reader(const struct request *run, const struct tree_host *host, const char *path,
                       struct outcome *outcome)
{
    AUTO_BUFFER struct buffer words = {0}, env = {0};
    const struct tree_command command = {&words,
                                         &env,
                                         .cwd = buffer_text(&run->cwd),
                                         .cwd_optional = run->command.cwd_optional,
                                         .timeout = READ_TIMEOUT_MS,
                                         .max_output = UNBOUNDED};
    struct tree_host keeper = *host;

    keeper.keep = keep_written;
    keeper.holds_short_output = false;
    buffer_printf(&words, "head%c-c%d%c--%c%s%c", 0, LIMIT_ENV_FILE_BYTES + 1, 0, 0, path, 0);
    tree_run(&command, &keeper, outcome);
}

static bool take_variables(const struct outcome *reader, bool optional, struct buffer *env,
                           struct error *error)
{
    const char *cause = strrchr(buffer_text(&written[STREAM_STDERR]), ':');

    if (reader->ending != ENDING_NATURAL)
        return error_set(error, ERROR_INVALID, "%s", reader->reason);
    if (reader->exit_code != 0)
        return error_set(error, ERROR_INVALID, "it cannot be read%.*s",
                         cause ? (int)strcspn(cause, "\n") : 0, cause ? cause : "");
    if (written[STREAM_STDOUT].length > LIMIT_ENV_FILE_BYTES)
        return error_set(error, ERROR_TOO_LARGE, "it is past the limit of %s",
                         size_format(LIMIT_ENV_FILE_BYTES).text);
    return env_file_parse(&written[STREAM_STDOUT], optional, env, error);
}

static bool read_file(const struct request *run, const struct tree_host *host, const char *file,
                      struct buffer *env, struct outcome *outcome)
{
    const bool optional = *file == '-';
    struct outcome reader;
    struct error error;

    run_reader(run, host, file + optional, &reader);
    const bool read = take_variables(&reader, optional, env, &error);

    buffer_free(&written[STREAM_STDOUT]);
    buffer_free(&written[STREAM_STDERR]);
    if (read || (optional && reader.ending < ENDING_CANCELLED))
        return true;
    *outcome = outcome_without_status(reader.ending >= ENDING_CANCELLED ? (enum ending)reader.ending
                                                                        : ENDING_NOT_RUN);
    if (outcome->ending == ENDING_NOT_RUN)
        outcome_add_reason(outcome, "env_file %.200s: %s", file + optional, error.message);
    return false;
}

bool command_read_env(const struct request *run, const struct tree_host *host, struct buffer *env,
                      struct outcome *outcome)
{
    AUTO_BUFFER struct buffer from_files = {0};
    static char default_term[] = "TERM=xterm";
    const struct buffer term = {default_term,
                                .length = run->terminal.rows ? sizeof default_term : 0};
    const struct buffer *layers[] = {&term, &run->base_env, &from_files, &run->job_env,
                                     &run->pool_env};

    WORDS_FOREACH (file, &run->env_files)
        if (!read_file(run, host, file, &from_files, outcome))
            return false;
    env_merge(env, layers, COUNT_OF(layers));
    return true;
}

struct tree_command command_of(const struct request *run, const struct buffer *env)
{
    struct tree_command command = run->command;

    command.words = &run->words;
    command.env = env;
    command.input = &run->input;
    command.input_file = buffer_text(&run->input_file);
    command.cwd = buffer_text(&run->cwd);
    return command;
}
