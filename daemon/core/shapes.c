#include "daemon/core/shapes.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/core/checked.h"

#define PRIORITY_BITS 32

/* A figure that is learned changes, and so is no part of the shape. */
static int compare(const void *left, const void *right)
{
    const struct need *a = left, *b = right;
    const int order = memcmp(a, b, offsetof(struct need, parts));
    const size_t skipped = a->subject != 0;
    return order ? order
                 : memcmp(a->parts + skipped, b->parts + skipped,
                          ((size_t)a->count - skipped) * sizeof(struct portion));
}

static const struct shape *find_or_make(struct shapes *shapes, const struct need *need)
{
    struct shape *const *found = tfind(need, &shapes->by_need, compare);
    if (found)
        return *found;
    struct shape *shape = checked(malloc(sizeof(*shape)));
    *shape = (struct shape){*need, numbering_add(&shapes->numbers, shape)};
    checked(tsearch(shape, &shapes->by_need, compare));
    if (need->subject)
        ordered_set_add(&shapes->subjects, (struct set_entry){need->subject, shape->number});
    return shape;
}

static void forget(struct shapes *shapes, struct shape *shape)
{
    ordered_set_remove(&shapes->subjects, (struct set_entry){shape->need.subject, shape->number});
    numbering_remove(&shapes->numbers, shape->number);
    tdelete(shape, &shapes->by_need, compare);
    free(shape);
}

static struct set_entry member(struct ticket ticket, uint32_t number)
{
    return (struct set_entry){((int64_t)number << PRIORITY_BITS) + INT32_MAX - ticket.priority,
                              ticket.id};
}

static struct ticket head_of(const struct shapes *shapes, uint32_t number)
{
    const struct set_entry *first =
        ordered_set_from(&shapes->members, member(TICKET_START, number));
    if (!first || first->key >> PRIORITY_BITS != number)
        return (struct ticket){0};
    return (struct ticket){first->id, .priority = (int32_t)(INT32_MAX - (first->key & UINT32_MAX))};
}

uint32_t shapes_add(struct shapes *shapes, struct ticket ticket, const struct need *need)
{
    const uint32_t number = find_or_make(shapes, need)->number;
    const struct ticket head = head_of(shapes, number);
    ordered_set_add(&shapes->members, member(ticket, number));
    if (!head.id || ticket_before(ticket, head)) {
        ordered_set_remove(&shapes->heads, ticket_entry(head, number));
        ordered_set_add(&shapes->heads, ticket_entry(ticket, number));
    }
    return number;
}

void shapes_remove(struct shapes *shapes, struct ticket ticket, uint32_t number)
{
    ordered_set_remove(&shapes->members, member(ticket, number));
    if (!ordered_set_remove(&shapes->heads, ticket_entry(ticket, number)))
        return;
    const struct ticket head = head_of(shapes, number);
    if (head.id)
        ordered_set_add(&shapes->heads, ticket_entry(head, number));
    else
        forget(shapes, shapes->numbers.things[number]);
    if (shapes->heads.count == 0)
        shapes_free(shapes);
}

void shapes_refigure(struct shapes *shapes, int64_t subject, int64_t (*figure_of)(int64_t subject),
                     int64_t total)
{
    struct set_entry from = subject ? (struct set_entry){subject, 0} : SET_START;
    for (const struct set_entry *next;
         (next = ordered_set_from(&shapes->subjects, from)) && (!subject || next->key == subject);
         from = set_entry_next(*next))
        need_set_figure(shapes_need(shapes, (uint32_t)next->id), figure_of(next->key), total);
}

void shapes_free(struct shapes *shapes)
{
    tdestroy(shapes->by_need, free);
    numbering_free(&shapes->numbers);
    ordered_set_free(&shapes->heads);
    ordered_set_free(&shapes->members);
    ordered_set_free(&shapes->subjects);
    *shapes = (struct shapes){0};
}
