/* Names in braces that the header does not have, or has twice. */
#pragma once

#include "client/map/placeholders.h"

/* Exits on a certain mistake, and warns of a likely one. `text` is words. */
void name_check(const struct columns *columns, const struct buffer *text);
