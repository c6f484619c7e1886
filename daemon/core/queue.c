#include "daemon/core/queue.h"

static struct set_entry entry_of(struct ticket ticket)
{
    return (struct set_entry){-(int64_t)ticket.priority, ticket.id};
}

static struct ticket ticket_of(const struct set_entry *entry)
{
    return entry ? (struct ticket){entry->id, (int32_t)-entry->key} : (struct ticket){0, 0};
}

void queue_add(struct queue *queue, struct ticket ticket, bool evictable)
{
    ordered_set_add(evictable ? &queue->evictable : &queue->kept, entry_of(ticket));
}

bool queue_remove(struct queue *queue, struct ticket ticket)
{
    return ordered_set_remove(&queue->evictable, entry_of(ticket)) ||
           ordered_set_remove(&queue->kept, entry_of(ticket));
}

size_t queue_length(const struct queue *queue)
{
    return queue->evictable.count + queue->kept.count;
}

struct ticket queue_after(const struct queue *queue, struct ticket ticket)
{
    struct set_entry from = entry_of(ticket);
    from.id++;
    const struct set_entry *evictable = ordered_set_from(&queue->evictable, from);
    const struct set_entry *kept = ordered_set_from(&queue->kept, from);
    return ticket_of(!kept || (evictable && set_entry_before(*evictable, *kept)) ? evictable
                                                                                 : kept);
}

struct ticket queue_victim(const struct queue *queue)
{
    const struct set_entry *last = ordered_set_last(&queue->evictable);
    if (!last)
        return ticket_of(NULL);
    return ticket_of(ordered_set_from(&queue->evictable, (struct set_entry){last->key, 0}));
}

size_t queue_ahead_of(const struct queue *queue, struct ticket ticket)
{
    return ordered_set_rank(&queue->evictable, entry_of(ticket)) +
           ordered_set_rank(&queue->kept, entry_of(ticket));
}

void queue_free(struct queue *queue)
{
    ordered_set_free(&queue->evictable);
    ordered_set_free(&queue->kept);
}
