/* The base64 of libresolv, which is loaded when first needed: each shared library that poolctl
 * starts with costs a submit about 7%. */
#pragma once

#include <stddef.h>

/* For a program that may be out of descriptors by then. */
void base64_load(void);
/* As b64_ntop() and b64_pton(). */
int base64_encode(const void *data, size_t length, char *text, size_t size);
int base64_decode(const char *text, void *data, size_t size);
