#include "client/view/resource.h"

#include "client/io/json.h"

struct short_text resource_format(const json_t *resource, const json_t *object, const char *key)
{
    return json_text_is(resource, "name", "memory") ? size_format(json_get_int(object, key))
                                                    : amount_format(json_get_ms(object, key));
}
