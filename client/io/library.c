#include "client/io/library.h"

#include <dlfcn.h>

#include "client/io/report.h"

void *library_function(const char *file, const char *name)
{
    void *library = dlopen(file, RTLD_LAZY), *address = library ? dlsym(library, name) : NULL;
    if (!address)
        report_die(EX_OSERR, "%s", dlerror());
    return address;
}
