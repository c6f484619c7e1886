#include "common/base64.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <resolv.h>

#include "common/alloc.h"

static __typeof__(b64_ntop) *encode;
static __typeof__(b64_pton) *decode;

void base64_load(void)
{
    if (encode)
        return;
    void *library = xcheck(dlopen(LIBRESOLV_SO, RTLD_LAZY));
    *(void **)&encode = xcheck(dlsym(library, "__b64_ntop"));
    *(void **)&decode = xcheck(dlsym(library, "__b64_pton"));
}

int base64_encode(const void *data, size_t length, char *text, size_t size)
{
    base64_load();
    return encode(data, length, text, size);
}

int base64_decode(const char *text, void *data, size_t size)
{
    base64_load();
    return decode(text, data, size);
}
