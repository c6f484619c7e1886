#include "daemon/worker/hook.h"

#include <ctype.h>

#include "common/env.h"
#include "common/outcome_reason.h"
#include "common/units.h"

void last_line_feed(struct last_line *line, const char *data, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (data[i] == '\n' || data[i] == '\r' || data[i] == '\0') {
            line->continues = false;
            continue;
        }
        if (!line->continues) {
            if (isspace((unsigned char)data[i]))
                continue;
            line->continues = true;
            line->length = 0;
        }
        if (line->length < sizeof line->text - 1)
            line->text[line->length++] = data[i];
    }
    line->text[line->length] = '\0';
}

/* The exit code is as a shell gives it, and empty if there was no process. */
static void add_result(const struct outcome *result, struct buffer *env)
{
    const int code = result->signal ? 128 + result->signal : result->exit_code;

    if (result->ending == ENDING_NATURAL || result->ending == ENDING_NOT_RUN)
        env_add(env, "POOLD_STATE", result->exit_code == 0 ? "succeeded" : "failed");
    else if (result->ending == ENDING_OVER_MEMORY || result->ending == ENDING_PUT_BACK)
        env_add(env, "POOLD_STATE", result->ending == ENDING_PUT_BACK ? "interrupted" : "failed");
    else
        env_add(env, "POOLD_STATE", ending_names[result->ending]);
    if (code >= 0)
        env_add_number(env, "POOLD_EXIT_CODE", code);
    else
        env_add(env, "POOLD_EXIT_CODE", "");
}

void hook_env(const struct request *run, const struct outcome *result, struct buffer *env)
{
    AUTO_BUFFER struct buffer result_env = {0};
    const struct buffer *layers[] = {&run->login_env, &run->pool_env, &result_env};

    if (result)
        add_result(result, &result_env);
    env_merge(env, layers, COUNT_OF(layers));
}

void hook_explain(int64_t timeout, const struct outcome *hook, struct buffer *text)
{
    if (hook->ending == ENDING_NOT_RUN)
        buffer_printf(text, "did not run: %s", hook->reason);
    else if (hook->ending == ENDING_TIMED_OUT)
        buffer_printf(text, "timed out after %s", duration_format(timeout).text);
    else if (hook->signal)
        buffer_printf(text, "was killed by %s", signal_format(hook->signal).text);
    else
        buffer_printf(text, "failed with exit code %d", hook->exit_code);
}
