#include "client/map/groups.h"

#include <sys/param.h>

/* Items are kept back until each worker could have a full job, or they are this much. */
enum { KEPT_BYTES = 16 << 20 };

void groups_add(struct groups *groups, const struct buffer *item, size_t bytes)
{
    rows_add(&groups->items, (long long)bytes, item->data, item->length);
    groups->bytes += bytes;
}

static size_t count_fitting(const struct rows *items, size_t most)
{
    size_t count = 0, bytes = 0;
    struct row item;
    for (size_t at = 0; count < most && rows_next(items, &at, &item); count++)
        if ((bytes += (size_t)item.number) > GROUP_BYTES && count > 0)
            break;
    return count;
}

size_t groups_next(struct groups *groups, bool ended)
{
    const size_t count = groups->items.count;
    size_t most = groups->most ? MIN(groups->most, count) : count;
    if (!groups->fills)
        return ended || count >= groups->most ? most : 0;
    if (ended) {
        most = MIN(most, howmany(count, groups->width));
        groups->width -= groups->width > 1;
    } else if (groups->bytes < MIN(groups->width * GROUP_BYTES, KEPT_BYTES) &&
               (!groups->most || count / groups->width < groups->most)) {
        return 0;
    }
    return count_fitting(&groups->items, most);
}

struct row groups_take(struct groups *groups)
{
    struct row item = {0};
    rows_take(&groups->items, &item);
    groups->bytes -= (size_t)item.number;
    return item;
}
