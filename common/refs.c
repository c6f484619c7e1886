#include "common/refs.h"

#include <stdlib.h>
#include <string.h>

/* Returns what follows the number, or NULL if there is none that fits. */
static const char *read_number(const char *text, int64_t *number)
{
    const size_t digits = strspn(text, "0123456789");
    *number = strtoll(text, NULL, 10);
    return digits > 0 && digits <= 18 ? text + digits : NULL;
}

struct ref ref_parse(const char *word)
{
    if (*word == '@')
        return (struct ref){.kind = REF_BATCH, .name = word + 1};
    struct ref ref = {.kind = *word == '#' ? REF_INDEX : REF_IDS, .name = word};
    const char *rest = read_number(word + (ref.kind == REF_INDEX), &ref.first);
    ref.last = ref.first;
    if (rest && *rest == '-' && ref.kind == REF_IDS)
        rest = read_number(rest + 1, &ref.last);
    if (!rest || *rest || ref.last < ref.first)
        ref.kind = REF_NAME;
    return ref;
}
