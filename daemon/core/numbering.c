#include "daemon/core/numbering.h"

#include <stdlib.h>

#include "daemon/core/checked.h"

uint32_t numbering_add(struct numbering *numbering, void *thing)
{
    const uint32_t unused = (uint32_t)ordered_set_take(&numbering->unused, 0);
    const uint32_t number = unused ? unused : ++numbering->count;
    if (number >= numbering->capacity) {
        numbering->capacity = 2 * number;
        numbering->things =
            checked(reallocarray(numbering->things, numbering->capacity, sizeof(void *)));
    }
    numbering->things[number] = thing;
    return number;
}

void numbering_remove(struct numbering *numbering, uint32_t number)
{
    numbering->things[number] = NULL;
    ordered_set_add(&numbering->unused, (struct set_entry){0, number});
}

void numbering_free(struct numbering *numbering)
{
    free(numbering->things);
    ordered_set_free(&numbering->unused);
    *numbering = (struct numbering){0};
}
