/* A sorted array of sorted chunks, none of them empty. */
#include "daemon/core/ordered_set.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/core/checked.h"

#define CHUNK_ENTRIES 255
/* A set's only chunk begins with so many, and grows: a pool may have thousands of small sets. */
#define FIRST_ENTRIES 3

struct set_chunk {
    uint32_t count, room;
    struct set_entry entries[];
};

struct place {
    size_t chunk, index;
};

/* Where the entry is or belongs. Past the last entry, `chunk` is the chunk count. */
static struct place locate(const struct ordered_set *set, struct set_entry entry)
{
    struct place place = {0, 0};
    for (size_t end = set->chunk_count; place.chunk < end;) {
        const size_t middle = (place.chunk + end) / 2;
        const struct set_chunk *chunk = set->chunks[middle];
        if (set_entry_before(chunk->entries[chunk->count - 1], entry))
            place.chunk = middle + 1;
        else
            end = middle;
    }
    if (place.chunk == set->chunk_count)
        return place;
    const struct set_chunk *chunk = set->chunks[place.chunk];
    for (size_t end = chunk->count; place.index < end;) {
        const size_t middle = (place.index + end) / 2;
        if (set_entry_before(chunk->entries[middle], entry))
            place.index = middle + 1;
        else
            end = middle;
    }
    return place;
}

static bool holds(const struct ordered_set *set, struct place place, struct set_entry entry)
{
    return place.chunk < set->chunk_count &&
           !set_entry_before(entry, set->chunks[place.chunk]->entries[place.index]);
}

static struct set_chunk *resize_chunk(struct set_chunk *old, uint32_t room)
{
    struct set_chunk *chunk =
        checked(realloc(old, sizeof(*chunk) + room * sizeof(struct set_entry)));
    chunk->room = room;
    return chunk;
}

static struct set_chunk *insert_chunk(struct ordered_set *set, size_t at)
{
    if (set->chunk_count == set->chunk_capacity) {
        set->chunk_capacity = set->chunk_capacity * 2 + 4;
        set->chunks = checked(realloc(set->chunks, set->chunk_capacity * sizeof(void *)));
    }
    memmove(set->chunks + at + 1, set->chunks + at, (set->chunk_count++ - at) * sizeof(void *));
    set->chunks[at] = resize_chunk(NULL, set->chunk_count == 1 ? FIRST_ENTRIES : CHUNK_ENTRIES);
    set->chunks[at]->count = 0;
    return set->chunks[at];
}

static void remove_chunk(struct ordered_set *set, size_t at)
{
    free(set->chunks[at]);
    memmove(set->chunks + at, set->chunks + at + 1, (--set->chunk_count - at) * sizeof(void *));
}

/* Ids mostly arrive in order, so the end of a chunk is preferred, and a full chunk is then
 * followed by a new one rather than split: that keeps chunks full. */
static struct place make_room(struct ordered_set *set, struct place place)
{
    if (place.index == 0 && place.chunk > 0 && set->chunks[place.chunk - 1]->count < CHUNK_ENTRIES)
        return (struct place){place.chunk - 1, set->chunks[place.chunk - 1]->count};
    if (place.chunk == set->chunk_count) {
        insert_chunk(set, place.chunk);
        return place;
    }
    struct set_chunk *full = set->chunks[place.chunk];
    if (full->count < CHUNK_ENTRIES)
        return place;
    struct set_chunk *upper = insert_chunk(set, place.chunk + 1);
    upper->count = CHUNK_ENTRIES / 2;
    full->count -= upper->count;
    memcpy(upper->entries, full->entries + full->count, upper->count * sizeof(struct set_entry));
    if (place.index > full->count)
        return (struct place){place.chunk + 1, place.index - full->count};
    return place;
}

bool ordered_set_add(struct ordered_set *set, struct set_entry entry)
{
    struct place place = locate(set, entry);
    if (holds(set, place, entry))
        return false;
    place = make_room(set, place);
    struct set_chunk *chunk = set->chunks[place.chunk];
    if (chunk->count == chunk->room)
        chunk = set->chunks[place.chunk] = resize_chunk(chunk, 4 * chunk->room + 3);
    struct set_entry *slot = chunk->entries + place.index;
    memmove(slot + 1, slot, (chunk->count++ - place.index) * sizeof(*slot));
    *slot = entry;
    set->count++;
    return true;
}

/* Joins a chunk and the next if they are both thin, so that memory follows the count. */
static void join_chunks(struct ordered_set *set, size_t at)
{
    if (at + 1 >= set->chunk_count)
        return;
    struct set_chunk *lower = set->chunks[at];
    const struct set_chunk *upper = set->chunks[at + 1];
    if (lower->count + upper->count > CHUNK_ENTRIES / 2)
        return;
    memcpy(lower->entries + lower->count, upper->entries, upper->count * sizeof(struct set_entry));
    lower->count += upper->count;
    remove_chunk(set, at + 1);
}

bool ordered_set_remove(struct ordered_set *set, struct set_entry entry)
{
    const struct place place = locate(set, entry);
    if (!holds(set, place, entry))
        return false;
    struct set_chunk *chunk = set->chunks[place.chunk];
    struct set_entry *slot = chunk->entries + place.index;
    memmove(slot, slot + 1, (--chunk->count - place.index) * sizeof(*slot));
    set->count--;
    if (chunk->count == 0)
        remove_chunk(set, place.chunk);
    else
        join_chunks(set, place.chunk);
    if (place.chunk > 0)
        join_chunks(set, place.chunk - 1);
    return true;
}

const struct set_entry *ordered_set_from(const struct ordered_set *set, struct set_entry from)
{
    const struct place place = locate(set, from);
    return place.chunk < set->chunk_count ? &set->chunks[place.chunk]->entries[place.index] : NULL;
}

const struct set_entry *ordered_set_run(const struct ordered_set *set, struct set_entry from,
                                        size_t *count)
{
    const struct place place = locate(set, from);
    const bool found = place.chunk < set->chunk_count;
    *count = found ? set->chunks[place.chunk]->count - place.index : 0;
    return found ? &set->chunks[place.chunk]->entries[place.index] : NULL;
}

const struct set_entry *ordered_set_last(const struct ordered_set *set)
{
    if (set->chunk_count == 0)
        return NULL;
    const struct set_chunk *chunk = set->chunks[set->chunk_count - 1];
    return &chunk->entries[chunk->count - 1];
}

size_t ordered_set_rank(const struct ordered_set *set, struct set_entry entry)
{
    const struct place place = locate(set, entry);
    size_t rank = place.index;
    for (size_t i = 0; i < place.chunk; i++)
        rank += set->chunks[i]->count;
    return rank;
}

void ordered_set_free(struct ordered_set *set)
{
    for (size_t i = 0; i < set->chunk_count; i++)
        free(set->chunks[i]);
    free(set->chunks);
    *set = (struct ordered_set){0};
}

int64_t ordered_set_take(struct ordered_set *set, int64_t most)
{
    const struct set_entry *first = ordered_set_from(set, SET_START);
    const int64_t id = first && first->key <= most ? first->id : 0;
    if (id)
        ordered_set_remove(set, *first);
    return id;
}
