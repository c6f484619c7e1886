/* Libraries that are loaded when they are first needed. Linking one in the usual way would add a
 * tenth to the cost of every start, and `submit` and `run` use none of them. */
#pragma once

#include <stdint.h>

/* The address of a function. Exits if it cannot be had. */
void *library_function(const char *file, const char *name);

#define CSV_FUNCTION(name) ((__typeof__(name) *)(uintptr_t)library_function("libcsv.so.3", #name))
