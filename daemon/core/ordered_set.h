/* A set of job ids sorted by (key, id), at about 16 bytes an entry: a million queued jobs must fit
 * in a small daemon. Zeroed is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct set_entry {
    int64_t key;
    int64_t id;
};

#define SET_START ((struct set_entry){INT64_MIN, INT64_MIN})

struct set_chunk;

struct ordered_set {
    struct set_chunk **chunks;
    size_t chunk_count, chunk_capacity;
    size_t count;
};

static inline bool set_entry_before(struct set_entry a, struct set_entry b)
{
    return a.key != b.key ? a.key < b.key : a.id < b.id;
}

/* The least entry that could follow this one. */
static inline struct set_entry set_entry_next(struct set_entry entry)
{
    return (struct set_entry){entry.key, entry.id + 1};
}

/* False if it was already there, or was not there. */
bool ordered_set_add(struct ordered_set *set, struct set_entry entry);
bool ordered_set_remove(struct ordered_set *set, struct set_entry entry);
/* The first entry that is not before `from`; NULL if none. Valid until the set changes. */
const struct set_entry *ordered_set_from(const struct ordered_set *set, struct set_entry from);
/* The same. *count is how many entries lie side by side from that one on. */
const struct set_entry *ordered_set_run(const struct ordered_set *set, struct set_entry from,
                                        size_t *count);
const struct set_entry *ordered_set_last(const struct ordered_set *set);
/* Removes the first entry and returns its id, unless its key is above `most`. 0 if there is none.
 */
int64_t ordered_set_take(struct ordered_set *set, int64_t most);
/* How many entries come before `entry`. */
size_t ordered_set_rank(const struct ordered_set *set, struct set_entry entry);
void ordered_set_free(struct ordered_set *set);
