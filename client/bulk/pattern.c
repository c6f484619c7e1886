#include "client/bulk/pattern.h"

#include "client/io/report.h"
#include "common/json.h"
#include "common/text.h"

enum part { PART_WHOLE, PART_STEM, PART_BASE, PART_FOLDER, PART_BASE_STEM, PART_NUMBER, PART_NONE };

static const char *const placeholders[PART_NONE] = {
    [PART_WHOLE] = "{}",    [PART_STEM] = "{.}",       [PART_BASE] = "{/}",
    [PART_FOLDER] = "{//}", [PART_BASE_STEM] = "{/.}", [PART_NUMBER] = "{#}",
};

/* Moves *at to the next placeholder, or to the end. */
static enum part find_placeholder(const char **at)
{
    for (; *(*at = strchrnul(*at, '{')); ++*at)
        for (enum part part = 0; part < PART_NONE; part++)
            if (text_starts_with(*at, placeholders[part]))
                return part;
    return PART_NONE;
}

size_t pattern_find(const char **at)
{
    const enum part part = find_placeholder(at);
    return part == PART_NONE ? 0 : strlen(placeholders[part]);
}

bool pattern_has_placeholder(const char *word)
{
    return find_placeholder(&word) != PART_NONE;
}

bool pattern_appends_item(const struct buffer *argv)
{
    WORDS_FOREACH (word, argv)
        if (pattern_has_placeholder(word))
            return false;
    return true;
}

struct pattern pattern_new(const struct job_spec *spec)
{
    const bool has_line = field_given(spec, JOB_COMMAND);
    struct pattern pattern = {.field = has_line ? "args" : "argv"};
    if (has_line)
        buffer_append_word(&pattern.words, placeholders[PART_WHOLE]);
    WORDS_FOREACH (word, has_line ? &spec->args : &spec->argv)
        buffer_append_word(&pattern.words, word);
    if (!has_line && pattern_appends_item(&spec->argv))
        buffer_append_word(&pattern.words, placeholders[PART_WHOLE]);
    return pattern;
}

/* As dirname(1). */
static void append_folder(struct buffer *out, const char *item)
{
    size_t length = strlen(item);
    while (length > 0 && item[length - 1] == '/')
        length--;
    while (length > 0 && item[length - 1] != '/')
        length--;
    while (length > 0 && item[length - 1] == '/')
        length--;
    buffer_append(out, length > 0 || *item == '/' ? item : ".", length > 0 ? length : 1);
}

static void append_part(struct buffer *out, enum part part, const char *item, long long number)
{
    if (part == PART_NUMBER) {
        buffer_printf(out, "%lld", number);
    } else if (part == PART_FOLDER) {
        append_folder(out, item);
    } else {
        const char *slash = strrchr(item, '/'), *base = slash ? slash + 1 : item;
        const char *from = part == PART_BASE || part == PART_BASE_STEM ? base : item;
        const char *dot = part == PART_STEM || part == PART_BASE_STEM ? strrchr(base, '.') : NULL;
        buffer_append(out, from, dot ? (size_t)(dot - from) : strlen(from));
    }
}

/* An empty part is dangerous: with the item a/, `rm -r out/{/}` removes all of out. */
static void warn_of_empty(enum part part, const char *item)
{
    static bool warned;
    if (!warned && *item)
        report_hint("%s is empty for the item %.200s", placeholders[part], item);
    warned = warned || *item;
}

void pattern_fill(const struct pattern *pattern, const char *item, long long number,
                  struct buffer *words)
{
    buffer_clear(words);
    WORDS_FOREACH (word, &pattern->words) {
        for (const char *at = word;;) {
            const char *plain = at;
            enum part part = find_placeholder(&at);
            buffer_append(words, plain, (size_t)(at - plain));
            if (part == PART_NONE)
                break;
            const size_t before = words->length;
            append_part(words, part, item, number);
            if (words->length == before)
                warn_of_empty(part, item);
            at += strlen(placeholders[part]);
        }
        buffer_append(words, "", 1);
    }
}

void pattern_write_job(const struct pattern *pattern, const struct buffer *words,
                       struct buffer *job)
{
    json_auto_t *array = json_words(words);
    buffer_clear(job);
    buffer_printf(job, "{\"%s\":", pattern->field);
    json_append(job, array);
    buffer_append(job, "}", 1);
}
