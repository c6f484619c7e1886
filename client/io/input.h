/* Reading text from stdin or a file, and telling its encoding. */
#pragma once

#include <sys/types.h>

#include "common/buffer.h"

/* Waits for more and appends it. Returns how much: 0 at the end, or -1 with errno. */
ssize_t input_read(int fd, struct buffer *into);
/* Reads to the end, or until the buffer has at least so much. False, with errno set, on failure. */
bool input_read_at_least(int fd, struct buffer *into, size_t least);
/* The same for stdin. Exits if it cannot. */
void input_fill(struct buffer *into, size_t least);

#define INPUT_UTF16_ADVICE                                                                         \
    "is UTF-16; save it as UTF-8, or convert it with 'iconv -f UTF-16 -t UTF-8'"

static inline bool input_is_utf16(const char *text, size_t length)
{
    return length >= 2 && (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0);
}
