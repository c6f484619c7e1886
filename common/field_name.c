#include "common/field_value.h"
#include "common/limits.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

bool field_check_name(const char *text, struct error *error)
{
    size_t length = strspn(text, NAME_CHARACTERS);

    if (length > 0 && length <= LIMIT_NAME_BYTES && !text[length] && *text != '.' && *text != '-')
        return true;
    return error_set(error, ERROR_INVALID,
                     "\"%.80s\" is not a name; use 1 to %d letters, digits, _ . and -, not led by "
                     ". or -",
                     text, LIMIT_NAME_BYTES);
}
