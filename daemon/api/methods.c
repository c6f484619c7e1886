#include "daemon/api/methods.h"

#include "common/text.h"

#define METHOD_ROW(name, handler, nature, access) {name, handler, METHOD_##nature, FOR_##access},
static const struct method methods[] = {METHODS(METHOD_ROW)};

const struct method *method_find(const char *name, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (strcmp(methods[i].name, name) == 0)
            return &methods[i];
    AUTO_BUFFER struct buffer known = {0};
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        buffer_append_word(&known, methods[i].name);
    const char *meant = text_nearest(name, &known);
    if (meant)
        error_set(error, ERROR_INVALID, "unknown method \"%.100s\"; did you mean \"%s\"?", name,
                  meant);
    else
        error_set(error, ERROR_INVALID, "unknown method \"%.100s\"", name);
    return NULL;
}
