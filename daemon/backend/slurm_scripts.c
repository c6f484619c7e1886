#include "daemon/backend/slurm_scripts.h"

#define EMBED(name)                                                                                \
    __asm__(".pushsection .rodata\n"                                                               \
            ".globl script_" #name "\n"                                                            \
            "script_" #name ":\n"                                                                  \
            ".incbin \"daemon/backend/scripts/" #name ".sh\"\n"                                    \
            ".byte 0\n"                                                                            \
            ".popsection")

EMBED(wrapper);
EMBED(prepare);
EMBED(visit);
