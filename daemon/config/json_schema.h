/* The config file's JSON Schema, for editors. The loader alone checks what spans several keys. */
#pragma once

#include <jansson.h>

json_t *json_schema_build(void);
