/* The base64 of libresolv, which is loaded when first needed: each shared library that poolctl
 * starts with costs a submit about 7%. */
#pragma once

#include <stddef.h>

/* Loads it now, for a program that may have run out of descriptors when it is needed. */
void base64_load(void);
/* As b64_ntop() and b64_pton(). */
int base64_encode(const void *data, size_t length, char *text, size_t size);
int base64_decode(const char *text, void *data, size_t size);
