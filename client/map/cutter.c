#include "client/map/cutter.h"

#include <string.h>
#include <sys/param.h>

#include "common/text.h"

/* Until the block has so many records, all that comes belongs to it. */
static size_t take_records(struct cutter *cutter, const char *data, size_t length, size_t wanted)
{
    size_t taken = 0;
    while (cutter->taken_records < wanted) {
        const char *end = memchr(data + taken, cutter->terminator, length - taken);
        if (!end)
            return length;
        taken = (size_t)(end - data) + 1;
        cutter->taken_records += text_starts_with(end + 1, cutter->mark);
    }
    return taken;
}

/* Where the last record that ends between those two offsets ends, or 0. */
static size_t find_last_end(const struct cutter *cutter, const char *data, size_t from, size_t to)
{
    for (const char *end; (end = memrchr(data + from, cutter->terminator, to - from));
         to = (size_t)(end - data))
        if (text_starts_with(end + 1, cutter->mark))
            return (size_t)(end - data) + 1;
    return 0;
}

static size_t take_what_fits(struct cutter *cutter, const char *data, size_t length, size_t room,
                             bool ended)
{
    const size_t within = MIN(length, room);
    const size_t taken =
        ended && length <= room ? length : find_last_end(cutter, data, cutter->searched, within);
    cutter->searched = within - taken;
    cutter->is_whole = length > room || taken == room;
    return taken;
}

size_t cutter_take(struct cutter *cutter, const char *data, size_t length, bool ended)
{
    if (cutter->is_whole)
        return 0;
    if (!ended) /* a mark may be only half there */
        length -= MIN(length, strlen(cutter->mark));
    size_t taken = take_records(cutter, data, length, MAX(cutter->records, 1));
    if (cutter->records)
        cutter->is_whole = cutter->taken_records == cutter->records;
    else if (cutter->taken_records)
        taken += take_what_fits(cutter, data + taken, length - taken,
                                cutter->size - MIN(cutter->size, cutter->taken + taken), ended);
    cutter->taken += taken;
    cutter->is_whole |= ended;
    return taken;
}

void cutter_begin_block(struct cutter *cutter)
{
    *cutter =
        (struct cutter){cutter->terminator, cutter->mark, cutter->size, .records = cutter->records};
}
