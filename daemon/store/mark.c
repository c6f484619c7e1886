#include "daemon/store/mark.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/hash.h"

/* The layout is part of the stored format. Numbers are in the machine's byte order. */
struct mark_file {
    char header[16];
    struct mark mark;
    uint64_t checksum;
};

static struct mark_file encode(const struct mark *mark)
{
    return (struct mark_file){"poold mark 1\n", *mark, hash_bytes(mark, sizeof(*mark))};
}

bool mark_read(struct mark *mark)
{
    struct mark_file found;
    AUTO_CLOSE int fd = open(MARK_FILE, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, &found, sizeof(found)) != sizeof(found))
        return false;
    const struct mark_file sound = encode(&found.mark);
    *mark = found.mark;
    return memcmp(&found, &sound, sizeof(found)) == 0;
}

int mark_open(void)
{
    chmod(MARK_FILE, 0600);
    return open(MARK_FILE, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
}

void mark_write(int fd, const struct mark *mark)
{
    const struct mark_file file = encode(mark);
    TEMP_FAILURE_RETRY(pwrite(fd, &file, sizeof(file), 0));
}
