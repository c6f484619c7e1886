#include "client/view/smartcols.h"

#include <dlfcn.h>

#include "client/io/report.h"

struct smartcols scols;

static void *found(void *address)
{
    if (!address)
        report_die(EX_OSERR, "%s", dlerror());
    return address;
}

void smartcols_load(void)
{
    void *library = found(dlopen("libsmartcols.so.1", RTLD_LAZY));
#define SMARTCOLS_FIND(name) *(void **)&scols.name = found(dlsym(library, "scols_" #name));
    SMARTCOLS_FUNCTIONS(SMARTCOLS_FIND)
}
