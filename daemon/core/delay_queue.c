#include "daemon/core/delay_queue.h"

void delay_queue_add(struct delay_queue *queue, int64_t due, int64_t id)
{
    if (due != DELAY_NEVER)
        ordered_set_add(&queue->due, (struct set_entry){due, id});
}

void delay_queue_remove(struct delay_queue *queue, int64_t due, int64_t id)
{
    ordered_set_remove(&queue->due, (struct set_entry){due, id});
}

int64_t delay_queue_deadline(const struct delay_queue *queue)
{
    const struct set_entry *head = ordered_set_from(&queue->due, SET_START);
    return head ? head->key : DELAY_NEVER;
}

int64_t delay_queue_take(struct delay_queue *queue, int64_t now)
{
    const struct set_entry *head = ordered_set_from(&queue->due, SET_START);
    if (!head || head->key > now)
        return 0;
    const struct set_entry taken = *head;
    ordered_set_remove(&queue->due, taken);
    return taken.id;
}

void delay_queue_clear(struct delay_queue *queue)
{
    ordered_set_free(&queue->due);
}
