#include "common/text.h"

#include <stdint.h>
#include <sys/param.h>

enum { LONGEST_WORD = 64 };

/* The length of the UTF-8 character that `data` starts with, or 0 if it starts with none. */
static size_t decode(const char *data, size_t length, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)data;

    *code = bytes[0];
    if (*code < 0x80)
        return 1;
    size_t size = *code >= 0xf0 ? 4 : *code >= 0xe0 ? 3 : 2;

    if (*code < 0xc0 || *code > 0xf4 || size > length)
        return 0;
    *code &= 0x7fU >> size;
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;

    return *code < smallest[size] || *code > 0x10ffff || surrogate ? 0 : size;
}

static bool is_control(uint32_t code)
{
    static const struct {
        uint32_t first, last;
    } invisible[] = {
        {0x7f, 0xa0},     /* DEL, C1 and the no-break space */
        {0xad, 0xad},     /* the soft hyphen */
        {0x61c, 0x61c},   /* the Arabic letter mark */
        {0x180e, 0x180e}, /* the Mongolian vowel separator */
        {0x2000, 0x200b}, /* spaces of other widths, and of none */
        {0x200e, 0x200f}, /* direction marks */
        {0x2028, 0x202f}, /* line separators, embeddings, overrides, a narrow space */
        {0x205f, 0x206f}, /* invisible operators, direction isolates */
        {0x3164, 0x3164}, /* the Hangul filler */
        {0xfeff, 0xfeff}, /* the byte order mark */
    };

    for (size_t i = 0; i < COUNT_OF(invisible) && code >= invisible[i].first; i++)
        if (code <= invisible[i].last)
            return true;
    return code < 0x20;
}

/* Joiners, variation selectors and tags are part of emoji and of some scripts, but after ASCII they
 * are just invisible. */
static bool is_stray_joiner(uint32_t code, const char *data, size_t at)
{
    const bool joins = code == 0x200c || code == 0x200d || (code >= 0xfe00 && code <= 0xfe0f) ||
                       (code >= 0xe0000 && code <= 0xe01ef);

    return joins && (at == 0 || (unsigned char)data[at - 1] < 0x80);
}

bool text_is_utf8(const char *data, size_t length)
{
    for (size_t at = 0; at < length;) {
        uint32_t code;
        size_t size = decode(data + at, length - at, &code);

        if (size == 0 || code == 0)
            return false;
        at += size;
    }
    return true;
}

void text_escape(struct buffer *out, const char *data, size_t length)
{
    size_t copied = 0;

    for (size_t at = 0; at < length;) {
        uint32_t code;
        size_t size = decode(data + at, length - at, &code);

        if (size > 0 && !is_control(code) && !is_stray_joiner(code, data, at)) {
            at += size;
            continue;
        }
        /* One byte at a time: the rest of a multi-byte character is then invalid, so it follows. */
        buffer_append(out, data + copied, at - copied);
        if (data[at] == '\n' || data[at] == '\t')
            buffer_append(out, data[at] == '\n' ? "\\n" : "\\t", 2);
        else
            buffer_printf(out, "\\x%02x", (unsigned char)data[at]);
        copied = ++at;
    }
    buffer_append(out, copied < length ? data + copied : "", length - copied);
}

void text_escape_json(struct buffer *out, const char *json, size_t length)
{
    size_t copied = 0;

    for (size_t at = 0; at < length;) {
        uint32_t code;
        size_t size = decode(json + at, length - at, &code);

        /* jansson has escaped C0 within strings, so what is left of it is white space. */
        if (size > 0 && code >= ' ' && is_control(code)) {
            buffer_append(out, json + copied, at - copied);
            buffer_printf(out, "\\u%04x", code);
            copied = at + size;
        }
        at += size > 0 ? size : 1;
    }
    buffer_append(out, json + copied, length - copied);
}

bool text_is_one_of(const char *word, const char *const *choices)
{
    while (*choices && strcmp(*choices, word) != 0)
        choices++;
    return *choices != NULL;
}

static int normalize(char c)
{
    return c == '-' ? '_' : c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

bool text_same_word(const char *a, const char *b)
{
    for (; *a && normalize(*a) == normalize(*b); a++)
        b++;
    return *a == *b;
}

static size_t edit_distance(const char *a, const char *b)
{
    size_t a_length = strlen(a), b_length = strlen(b);
    size_t rows[3][LONGEST_WORD + 1] = {{0}};

    if (a_length > LONGEST_WORD || b_length > LONGEST_WORD)
        return text_same_word(a, b) ? 0 : MAX(a_length, b_length);
    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];

        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            const size_t replaced = above[j - 1] + (normalize(a[i - 1]) != normalize(b[j - 1]));
            row[j] = MIN(MIN(above[j], row[j - 1]) + 1, replaced);
            if (i > 1 && j > 1 && normalize(a[i - 1]) == normalize(b[j - 2]) &&
                normalize(a[i - 2]) == normalize(b[j - 1]))
                row[j] = MIN(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

/* Among short words, one different letter is usually another word: stop and top, cmd and cwd. */
static bool is_other_word(const char *word, const char *candidate)
{
    const size_t length = strlen(word);

    return length < 3 || (length == 3 && strlen(candidate) == 3) ||
           (length < 5 && normalize(*word) != normalize(*candidate));
}

const char *text_nearest(const char *word, const struct buffer *known)
{
    const size_t length = strlen(word);
    const char *nearest = NULL;
    size_t best = length < 8 ? 1 : 2;
    bool tied = false;

    WORDS_FOREACH (candidate, known) {
        size_t distance = edit_distance(word, candidate);

        if (distance > best || (distance > 0 && is_other_word(word, candidate)))
            continue;
        tied = nearest && distance == best && (tied || strcmp(nearest, candidate) != 0);
        best = distance;
        nearest = candidate;
    }
    return tied ? NULL : nearest;
}

void text_list(struct buffer *out, const struct buffer *words)
{
    WORDS_FOREACH (word, words) {
        bool last = word + strlen(word) + 1 == words->data + words->length;

        buffer_printf(out, "%s%s", word == words->data ? "" : last ? " or " : ", ", word);
    }
}
