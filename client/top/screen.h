/* A full screen, drawn a line at a time. raw_mode_end() gives the terminal back. */
#pragma once

#include <stdint.h>

#include "common/buffer.h"

/* Beside the characters. */
enum {
    KEY_NONE = -1,
    KEY_END_OF_INPUT = -2,
    KEY_ESCAPE = 27,
    KEY_UP = 256,
    KEY_DOWN,
    KEY_PAGE_UP,
    KEY_PAGE_DOWN
};

struct screen {
    int rows, columns;
    int row, column;
    bool inverse; /* to the end of the line */
    struct buffer frame;
};

void screen_open(void);
/* KEY_NONE once the monotonic clock is at `until`, or if the screen has to be drawn again. */
int screen_read_key(int64_t until);

/* Starts a frame, at the terminal's present size. What does not fit is left out. */
void screen_begin(struct screen *screen);
/* Escapes the text, and cuts or pads it to `width` cells: on the left if that is negative, and not
 * at all if 0. `colour` may be NULL. */
void screen_put(struct screen *screen, const char *colour, int width, const char *format, ...)
    PRINTF_LIKE(4);
void screen_end_line(struct screen *screen);
/* Leaves the lines before it blank, or goes back to draw over it. */
void screen_skip_to(struct screen *screen, int row);
void screen_show(struct screen *screen);
