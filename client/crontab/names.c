/* A later release must give a line the same name, or an import after the upgrade would double it.
 */
#include "client/crontab/names.h"

#include <ctype.h>
#include <stdlib.h>

#include "client/io/json.h"
#include "common/limits.h"
#include "common/shell_line.h"
#include "common/text.h"

#define NAME_BYTES (LIMIT_NAME_BYTES - 6)

/* A command that begins with one of these only prepares for the one that matters. */
static const char *const preludes[] = {
    "test", "[",   "[[",    "cd",   ".",    "source", "sleep", "fi", "done",    "export",
    "for",  "set", "umask", "exit", "true", "mkdir",  "which", "}",  "command", NULL};
/* These run a program that a later word names. */
static const char *const runners[] = {"if",   "then",    "else",      "elif",    "do",      "!",
                                      "{",    "exec",    "env",       "nice",    "ionice",  "nohup",
                                      "time", "timeout", "flock",     "chronic", "nocache", "sudo",
                                      "sh",   "bash",    "python",    "python3", "perl",    "php",
                                      "node", "ruby",    "run-parts", "setsid",  "run-one", NULL};

static bool is_option(const char *word)
{
    return !*word || *word == '-' || isdigit((unsigned char)*word) || strpbrk(word, "=<>");
}

/* NULL if the command has no program worth naming. */
static const char *program_of(const struct buffer *words)
{
    bool after_flock = false;
    WORDS_FOREACH (word, words) {
        if (is_option(word))
            continue;
        if (after_flock || text_is_one_of(basename(word), runners)) {
            after_flock = strcmp(basename(word), "flock") == 0; /* its lock file comes first */
            continue;
        }
        AUTO_FREE char *first = xasprintf("%.*s", (int)strcspn(word, " "), word);
        return text_is_one_of(basename(first), preludes) ? NULL : word;
    }
    return NULL;
}

static void append_stem(struct buffer *name, const char *path)
{
    static const char *const endings[] = {".sh", ".bash", ".py", ".pl", ".php", ".rb", ".js", NULL};
    AUTO_FREE char *first = xasprintf("%.*s", (int)strcspn(path, " "), path);
    char *base = basename(first), *dot = strrchr(base, '.');
    if (dot && text_is_one_of(dot, endings))
        *dot = '\0';
    for (const char *at = base; *at && name->length < NAME_BYTES; at++)
        if (isalnum((unsigned char)*at) || *at == '_' || (name->length && strchr(".-", *at)))
            buffer_append(name, at, 1);
}

/* Returns where the next command begins. */
static size_t read_command(const char *line, const enum quoting *quoting, size_t at,
                           struct buffer *words)
{
    for (; line[at] && !shell_line_ends_command(line, quoting, at); at++)
        if (quoting[at] == QUOTING_NONE && isblank((unsigned char)line[at]))
            buffer_append(words, "", 1);
        else if (quoting[at] != QUOTING_INERT && !strchr("\"'\\", line[at]))
            buffer_append(words, line + at, 1);
    buffer_append(words, "", 1);
    return at + (line[at] != '\0');
}

static void append_program(struct buffer *name, const char *line)
{
    AUTO_FREE enum quoting *quoting = shell_line_quoting(line);
    for (size_t at = 0; line[at] && name->length == 0;) {
        AUTO_BUFFER struct buffer words = {0};
        at = read_command(line, quoting, at, &words);
        if (program_of(&words))
            append_stem(name, program_of(&words));
    }
    if (name->length == 0)
        append_stem(name, line);
    if (name->length == 0)
        buffer_set_text(name, "cron");
}

char *names_from_command(const char *command, const char *prefix, bool from_file)
{
    AUTO_BUFFER struct buffer program = {0}, name = {0};
    append_program(&program, command);
    append_stem(&name, prefix);
    AUTO_FREE char *first =
        xasprintf("%.*s", (int)strcspn(buffer_text(&name), "-"), buffer_text(&name));
    const bool repeats = from_file && strstr(program.data, first);
    if (repeats)
        buffer_clear(&name);
    buffer_printf(&name, "%s%s", name.length ? "-" : "", program.data);
    return xasprintf("%.*s", NAME_BYTES, name.data);
}

static bool share(const json_t *a, const json_t *b, const char *key)
{
    return json_equal(json_object_get(a, key), json_object_get(b, key));
}

/* Lower is more alike. */
enum likeness { SAME_LINE, SAME_COMMAND, SAME_TIME, UNUSED_NAME };

static bool suits(const json_t *schedule, const json_t *old, enum likeness likeness)
{
    if (!old || likeness == UNUSED_NAME)
        return !old && likeness == UNUSED_NAME;
    const json_t *user = json_object_get(schedule, "user");
    return json_equal(user ? user : json_object_get(old, "owner"), json_object_get(old, "user")) &&
           (likeness == SAME_TIME || share(schedule, old, "command")) &&
           (likeness == SAME_COMMAND || share(schedule, old, "cron"));
}

static bool claim(json_t *schedule, const char *name, json_t *claimed)
{
    json_object_set_new(claimed, name, json_true());
    json_object_set_new(schedule, "name", json_string(name));
    return true;
}

static bool claim_name(json_t *schedule, const json_t *existing, json_t *claimed,
                       enum likeness likeness)
{
    const char *base = json_get_text(schedule, "name");
    const size_t most = likeness == UNUSED_NAME ? SIZE_MAX : LIMIT_BULK_JOBS;
    for (size_t number = 1; number <= most; number++) {
        AUTO_FREE char *name = number > 1 ? xasprintf("%s-%zu", base, number) : xstrdup(base);
        if (!json_has(claimed, name) && suits(schedule, json_object_get(existing, name), likeness))
            return claim(schedule, name, claimed);
    }
    return false;
}

static bool claim_by_origin(json_t *schedule, const json_t *existing, json_t *claimed)
{
    const char *name;
    const json_t *old;
    json_object_foreach (json_iterable(existing), name, old)
        if (share(schedule, old, "origin") && !json_has(claimed, name) &&
            suits(schedule, old, SAME_TIME))
            return claim(schedule, name, claimed);
    return false;
}

void names_make_unique(json_t *schedules, const json_t *existing, bool replace)
{
    json_auto_t *claimed = json_object();
    AUTO_FREE bool *named = xcalloc(json_array_size(schedules) + 1, sizeof *named);
    for (enum likeness likeness = 0; json_object_size(existing) && likeness < UNUSED_NAME;
         likeness++)
        ARRAY_FOREACH (schedule, schedules)
            named[schedule_at] =
                named[schedule_at] || claim_name(schedule, existing, claimed, likeness);
    ARRAY_FOREACH (schedule, schedules) {
        const json_t *old = json_object_get(existing, json_get_text(schedule, "name"));
        if (named[schedule_at] && !replace && json_has(old, "origin"))
            json_object_set(schedule, "origin", json_object_get(old, "origin"));
        if (!named[schedule_at] && !(replace && claim_by_origin(schedule, existing, claimed)))
            claim_name(schedule, existing, claimed, UNUSED_NAME);
    }
}
