#include "client/cli/suggest.h"

#include "common/text.h"

struct synonym {
    const char *theirs, *ours;
};

static const struct synonym command_synonyms[] = {
    {"add", "submit"},
    {"exec", "run"},
    {"list", "ls"},
    {"ps", "ls"},
    {"status", "ls"},
    {"info", "show"},
    {"tail", "logs"},
    {"follow", "logs -f"},
    {"kill", "cancel"},
    {"stop", "cancel"},
    {"rm", "cancel"},
    {"remove", "cancel"},
    {"clean", "prune"},
    {"stash", "hold"},
    {"enqueue", "release"},
    {"unpause", "resume"},
    {"fg", "attach"},
    {"group", "pool"},
    {"reload", "daemon reload"},
    {"restart", "again"},
    {"rerun", "retry"},
    {"cat", "logs"},
    {"batch ls", "batches"},
    {"batch list", "batches"},
    {"batch show", "batches"},
    {"pool create", "pool add"},
    {"pool new", "pool add"},
    {"pool remove", "pool rm"},
    {"pool ls", "pools"},
    {"pool list", "pools"},
    {"schedule ls", "schedules"},
    {"schedule list", "schedules"},
    {"import", "schedule import"},
    {"cron", "schedule import"},
    {"crontab", "schedule import"},
    {"schedule remove", "schedule rm"},
};

/* --user is here so that it is not taken for a misspelt --uses. */
static const struct synonym option_synonyms[] = {
    {"-t", "tty"},
    {"-j", "max-size"},
    {"--size", "max-size"},
    {"--parallel", "max-size"},
    {"-P", "jobs"},
    {"--max-procs", "jobs"},
    {"-k", "output"},
    {"--keep-order", "output"},
    {"--retry", "retries"},
    {"--cpus-per-task", "cpus"},
    {"--gres", "gpus"},
    {"--user", "user"},
    {"-G", "gpus"},
    {"--mem-per-cpu", "memory"},
    {"--licenses", "uses"},
    {"-m", "fill"},
    {"--xargs", "fill"},
    {"-L", "max-args"},
    {"--wd", "cwd"},
    {"--workdir", "cwd"},
    {"--resume-failed", "resume"},
    {"--tagstring", "tag"},
};

const char *suggest_command(const char *parent, const char *word, const struct buffer *known)
{
    AUTO_FREE char *typed = parent ? xasprintf("%s %s", parent, word) : xstrdup(word);
    for (size_t i = 0; i < COUNT_OF(command_synonyms); i++)
        if (strcmp(typed, command_synonyms[i].theirs) == 0)
            return command_synonyms[i].ours;
    return text_nearest(word, known);
}

/* The shortest known name that begins with `start`. If several do, `start` must be a whole word of
 * that name: `re` suggests nothing. */
static const char *completion_of(const struct buffer *known, const char *start)
{
    const char *found = NULL;
    size_t count = 0;
    WORDS_FOREACH (name, known) {
        if (!text_starts_with(name, start))
            continue;
        count++;
        found = found && strlen(found) <= strlen(name) ? found : name;
    }
    return count == 1 || (found && strchr("-", found[strlen(start)])) ? found : NULL;
}

const char *suggest_option(const char *word, const struct buffer *known)
{
    const char *name = word + strspn(word, "-");
    /* A letter may have its value attached. */
    AUTO_FREE char *typed = name == word + 1 ? xasprintf("%.2s", word) : xstrdup(word);
    for (size_t i = 0; i < COUNT_OF(option_synonyms); i++)
        if (strcmp(typed, option_synonyms[i].theirs) == 0)
            return completion_of(known, option_synonyms[i].ours);
    if (strlen(name) < 3)
        return NULL;
    const char *longer = completion_of(known, name);
    return longer ? longer : text_nearest(name, known);
}
