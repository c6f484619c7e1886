#include "daemon/core/queue.h"

/* A job is in one of four sets, so that the victim of an eviction and the first job that needs
 * nothing are found without a search. Its entry is tagged with its shape. */
enum { EVICTABLE = 1, NEEDS = 2, SETS = 4 };

void queue_free(struct queue *queue)
{
    for (size_t set = 0; set < SETS; set++)
        ordered_set_free(&queue->jobs[set]);
    shapes_free(&queue->shapes);
}

/* The first job after `ticket` in the sets before `end`. */
static struct ticket first_after(const struct queue *queue, struct ticket ticket, size_t end)
{
    const struct set_entry from = ticket_entry(ticket, TICKET_TAG_LAST), *first = NULL;
    for (size_t set = 0; set < end; set++) {
        const struct set_entry *own = ordered_set_from(&queue->jobs[set], from);
        first = own && (!first || set_entry_before(*own, *first)) ? own : first;
    }
    return entry_ticket(first);
}

struct ticket queue_after(const struct queue *queue, struct ticket ticket)
{
    return first_after(queue, ticket, SETS);
}

struct ticket queue_first_plain(const struct queue *queue)
{
    return first_after(queue, TICKET_START, NEEDS);
}

/* The number of the job's shape in this set of jobs with needs; 0 if it is not there. */
static uint32_t shape_in(const struct ordered_set *set, struct ticket ticket)
{
    const struct set_entry *entry = ordered_set_from(set, ticket_entry(ticket, 0));
    const struct ticket found = entry_ticket(entry);
    return entry && found.id == ticket.id && found.priority == ticket.priority ? entry_tag(entry)
                                                                               : 0;
}

const struct need *queue_need(const struct queue *queue, struct ticket ticket)
{
    for (size_t set = NEEDS; set < SETS; set++) {
        const uint32_t shape = shape_in(&queue->jobs[set], ticket);
        if (shape)
            return shapes_need(&queue->shapes, shape);
    }
    return NULL;
}

bool queue_add(struct queue *queue, struct ticket ticket, const struct need *need, bool evictable)
{
    const uint32_t shape = need ? shapes_add(&queue->shapes, ticket, need) : 0;
    return ordered_set_add(&queue->jobs[(need ? NEEDS : 0) | (evictable ? EVICTABLE : 0)],
                           ticket_entry(ticket, shape));
}

bool queue_remove(struct queue *queue, struct ticket ticket)
{
    for (size_t set = 0; set < SETS; set++) {
        const uint32_t shape = set & NEEDS ? shape_in(&queue->jobs[set], ticket) : 0;
        if (!ordered_set_remove(&queue->jobs[set], ticket_entry(ticket, shape)))
            continue;
        if (shape)
            shapes_remove(&queue->shapes, ticket, shape);
        return true;
    }
    return false;
}

int64_t queue_length(const struct queue *queue)
{
    size_t length = 0;
    for (size_t set = 0; set < SETS; set++)
        length += queue->jobs[set].count;
    return (int64_t)length;
}

int64_t queue_count_before(const struct queue *queue, struct ticket ticket)
{
    size_t before = 0;
    for (size_t set = 0; set < SETS; set++)
        before += ordered_set_rank(&queue->jobs[set], ticket_entry(ticket, 0));
    return (int64_t)before;
}

struct ticket queue_victim(const struct queue *queue)
{
    struct ticket victim = {0};
    for (size_t set = EVICTABLE; set < SETS; set += NEEDS) {
        const struct ticket last = entry_ticket(ordered_set_last(&queue->jobs[set]));
        const struct ticket oldest = entry_ticket(ordered_set_from(
            &queue->jobs[set], ticket_entry((struct ticket){.priority = last.priority}, 0)));
        if (oldest.id && (!victim.id || ticket_goes_sooner(oldest, victim)))
            victim = oldest;
    }
    return victim;
}
