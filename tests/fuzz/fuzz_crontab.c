/* The input is read as a crontab, with users and without, and as an env_file. */
#include "client/crontab/crontab.h"
#include "client/crontab/names.h"
#include "common/env_file.h"
#include "tests/fuzz/fuzz.h"

static void check_crontab(const struct buffer *text, bool with_users)
{
    struct crontab crontab = {with_users, .owner = "me"};
    struct error error;
    crontab_parse(&crontab, "f", text);
    for (size_t i = 0; i < crontab.count; i++) {
        const struct crontab_line *line = &crontab.lines[i];
        AUTO_FREE char *name =
            names_from_command(line->job.command.data, buffer_text(&line->timing.user), with_users);
        assert(job_spec_check(&line->job, &error) && field_check_name(name, &error));
    }
    crontab_free(&crontab);
}

static void check_env_file(const struct buffer *text)
{
    AUTO_BUFFER struct buffer strict = {0}, lenient = {0};
    struct error error;
    const bool good = env_file_parse(text, false, &strict, &error);
    env_file_parse(text, true, &lenient, &error);
    assert(!good || buffer_equal(&strict, &lenient));
    WORDS_FOREACH (word, &lenient)
        assert(strchr(word, '=') > word);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_append(&text, data, size);
    check_crontab(&text, false);
    check_crontab(&text, true);
    check_env_file(&text);
    return 0;
}
