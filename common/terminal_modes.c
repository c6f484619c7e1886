#include "common/terminal_modes.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/text.h"

#define ESC '\033'
/* clang-format off */
#define OFF_AT_FIRST(number) {"\033[?" #number "h", "\033[?" #number "l", number}
#define ON_AT_FIRST(number) {"\033[?" #number "l", "\033[?" #number "h", number}
/* clang-format on */

enum { MODE_STYLE, MODE_REGION, MODE_KEYPAD, MODE_XTERM_KEYS, MODE_KITTY_KEYS };
enum { SCREEN_MODES = 3 }; /* the last of the table */

/* A style and a scrolling region cannot be set again, since only their being there is kept. */
static const struct mode {
    const char *set, *undo;
    long number; /* of a private mode of DEC's */
} table[] = {
    [MODE_STYLE] = {"", "\033[0m", -1},
    [MODE_REGION] = {"", "\0337\033[r\0338", -1},
    [MODE_KEYPAD] = {"\033=", "\033>", -1},
    [MODE_XTERM_KEYS] = {"\033[>4;2m", "\033[>4m", -1},
    [MODE_KITTY_KEYS] = {"\033[>1u", "\033[<u", -1},
    OFF_AT_FIRST(1),    /* the arrow keys */
    ON_AT_FIRST(7),     /* wrapping */
    ON_AT_FIRST(25),    /* the cursor */
    OFF_AT_FIRST(1000), /* the mouse, and the focus */
    OFF_AT_FIRST(1002),
    OFF_AT_FIRST(1003),
    OFF_AT_FIRST(1004),
    OFF_AT_FIRST(1006),
    OFF_AT_FIRST(2004), /* bracketed paste */
    OFF_AT_FIRST(47),   /* the other screen */
    OFF_AT_FIRST(1047),
    OFF_AT_FIRST(1049),
};

static void note(struct terminal_modes *modes, size_t mode, bool changed)
{
    modes->changed = (modes->changed & ~(1U << mode)) | (uint32_t)changed << mode;
}

/* `numbers` is such as "1002;1006h". */
static void note_private(struct terminal_modes *modes, const char *numbers, char final)
{
    for (const char *at = numbers; at; at = strchr(at, ';')) {
        const long number = strtol(at += *at == ';', NULL, 10);

        for (size_t i = 0; number > 0 && i < COUNT_OF(table); i++)
            if (table[i].number == number)
                note(modes, i, table[i].set[strlen(table[i].set) - 1] == final);
    }
}

/* `text` follows the ESC and the [, and ends with `final`. */
static void note_control(struct terminal_modes *modes, const char *text, char final)
{
    if (*text == '?' && (final == 'h' || final == 'l'))
        note_private(modes, text + 1, final);
    else if (text_starts_with(text, ">4") && final == 'm')
        note(modes, MODE_XTERM_KEYS, text[2] == ';' && strtol(text + 3, NULL, 10) > 0);
    else if ((*text == '>' || *text == '<') && final == 'u')
        note(modes, MODE_KITTY_KEYS, *text == '>');
    else if (final == 'm' && *text != '>' && *text != '?')
        note(modes, MODE_STYLE, strcmp(text, "m") != 0 && strcmp(text, "0m") != 0);
    else if (final == 'r' && *text != '?')
        note(modes, MODE_REGION, *text != 'r');
}

/* False once the sequence is over. */
static bool extend(struct terminal_modes *modes, char byte)
{
    modes->sequence[modes->length++] = byte;
    modes->sequence[modes->length] = '\0';
    if (modes->length == 2 && (byte == '=' || byte == '>'))
        note(modes, MODE_KEYPAD, byte == '=');
    if (modes->length == 2 && byte == 'c')
        modes->changed = 0;
    if (modes->length == 2)
        return byte == '[';
    if (byte >= '@' && byte <= '~')
        note_control(modes, modes->sequence + 2, byte);
    return byte >= ' ' && byte < '@' && modes->length < sizeof modes->sequence - 1;
}

void terminal_modes_feed(struct terminal_modes *modes, const char *data, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (data[i] == ESC)
            modes->length = 1;
        else if (modes->length > 0 && !extend(modes, data[i]))
            modes->length = 0;
    }
}

bool terminal_modes_on_other_screen(const struct terminal_modes *modes)
{
    return modes->changed >> (COUNT_OF(table) - SCREEN_MODES) != 0;
}

/* Each screen has its own keyboard modes, so it is entered first and left last. */
size_t terminal_modes_text(const struct terminal_modes *modes, bool undo,
                           char text[TERMINAL_MODES_BYTES])
{
    char *end = text;

    for (size_t i = 0; i < COUNT_OF(table); i++) {
        const size_t mode = undo ? i : COUNT_OF(table) - 1 - i;

        if (modes->changed >> mode & 1)
            end = stpcpy(end, undo ? table[mode].undo : table[mode].set);
    }
    return (size_t)(end - text);
}
