/* Bars that are one character high. */
#pragma once

#include <stdint.h>

/* For 0 <= value <= most. Only 0 is blank. */
static inline const char *spark_glyph(int64_t value, int64_t most)
{
    static const char *const glyphs[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    return glyphs[value > 0 ? (value * 8 + most - 1) / most : 0];
}
