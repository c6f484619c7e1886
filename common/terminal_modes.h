/* The modes that a program's output has put its terminal in: the other screen, a hidden cursor,
 * mouse reports and the like. A terminal that joins late is put in them, and one that leaves is
 * taken out of them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TERMINAL_MODES_BYTES 256

/* Zeroed is a terminal as a shell has it. */
struct terminal_modes {
    uint32_t changed; /* a bit for each mode */
    size_t length;    /* of the sequence so far, with its ESC; 0 outside one */
    char sequence[64];
};

void terminal_modes_feed(struct terminal_modes *modes, const char *data, size_t length);
bool terminal_modes_on_other_screen(const struct terminal_modes *modes);
/* Gives the sequences that set those modes, or that undo them, and returns their length. Safe in a
 * signal handler. */
size_t terminal_modes_text(const struct terminal_modes *modes, bool undo,
                           char text[TERMINAL_MODES_BYTES]);
