#include "daemon/config/problems.h"

#include <stdlib.h>

#include "common/text.h"

enum { MOST_LISTED = 2000 };

struct problem {
    struct place place;
    struct buffer text;
};

void problems_add(struct problems *problems, struct place place, const char *format, ...)
{
    va_list args;

    if (problems->count++ >= MOST_LISTED)
        return;
    if (!problems->list)
        problems->list = xcalloc(MOST_LISTED, sizeof *problems->list);
    struct problem *problem = &problems->list[problems->count - 1];

    problem->place = place;
    va_start(args, format);
    buffer_vprintf(&problem->text, format, args);
    va_end(args);
}

static int compare(const void *left, const void *right)
{
    const struct problem *a = left, *b = right;

    if (a->place.line != b->place.line)
        return a->place.line < b->place.line ? -1 : 1;
    if (a->place.column != b->place.column)
        return a->place.column < b->place.column ? -1 : 1;
    return strcmp(buffer_text(&a->text), buffer_text(&b->text));
}

static void append_line(struct buffer *out, const char *path, struct place place, const char *text)
{
    text_escape(out, path, strlen(path));
    if (place.line > 0)
        buffer_printf(out, ":%zu:%zu", place.line, place.column);
    buffer_append(out, ": ", 2);
    text_escape(out, text, strlen(text));
    buffer_append(out, "\n", 1);
}

void problems_flush(struct problems *problems, const char *path, struct buffer *out)
{
    struct problem *list = problems->list;
    size_t listed = problems->count < MOST_LISTED ? problems->count : MOST_LISTED;

    if (listed == 0)
        return;
    qsort(list, listed, sizeof *list, compare);
    /* A mistake under an anchor is met again at each alias. */
    for (size_t i = 0; i < listed; i++)
        if (i == 0 || compare(&list[i - 1], &list[i]) != 0)
            append_line(out, path, list[i].place, buffer_text(&list[i].text));
    if (problems->count > listed) {
        AUTO_FREE char *rest = xasprintf("%zu more are not shown", problems->count - listed);

        append_line(out, path, (struct place){0}, rest);
    }
    for (size_t i = 0; i < listed; i++)
        buffer_free(&list[i].text);
    free(list);
    *problems = (struct problems){0};
}

void problems_add_each(struct problems *problems, struct place place, const char *label,
                       struct buffer *sentences)
{
    WORDS_FOREACH (sentence, sentences)
        problems_add(problems, place, "%s: %s", label, sentence);
    buffer_free(sentences);
}
