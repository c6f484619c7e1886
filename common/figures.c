#include "common/figures.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/text.h"
#include "common/units.h"

int figures_read(const char *folder, const char *name, struct buffer *text)
{
    enum { STEP = 2048 };
    char path[PATH_MAX];
    ssize_t got;

    buffer_clear(text);
    snprintf(path, sizeof path, "%s/%s", folder, name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    while ((got = read(fd, buffer_reserve(text, STEP), STEP)) > 0)
        buffer_commit(text, (size_t)got);
    return got < 0 ? -errno : 0;
}

int64_t figures_find(const struct buffer *text, const char *key, int64_t otherwise)
{
    const size_t length = strlen(key);
    const char *line = buffer_text(text);
    char *end;

    while (*key && *line && !(text_starts_with(line, key) && strspn(line + length, ": ") > 0)) {
        line = strchrnul(line, '\n');
        line += *line != '\0';
    }
    if (!*line)
        return otherwise;
    const char *value = line + length + strspn(line + length, ": \t");
    const int64_t number = strtoll(value, &end, 10);
    if (end == value)
        return text_starts_with(value, "max") ? UNBOUNDED : otherwise;
    return text_starts_with(end, " kB") ? number * 1024 : number;
}

int64_t figures_get(const char *folder, const char *name, const char *key, int64_t otherwise)
{
    AUTO_BUFFER struct buffer text = {0};

    figures_read(folder, name, &text);
    return figures_find(&text, key, otherwise);
}
