/* The marks that editors put at the start of a text. */
#pragma once

#include <stdbool.h>
#include <string.h>

#define ENCODING_UTF16_ADVICE                                                                      \
    "is UTF-16; save it as UTF-8, or convert it with 'iconv -f UTF-16 -t UTF-8'"

static inline size_t encoding_bom_length(const char *text, size_t length)
{
    return length >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

static inline bool encoding_is_utf16(const char *text, size_t length)
{
    return length >= 2 && (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0);
}
