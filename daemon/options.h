/* poold's command line. */
#pragma once

#include "common/paths.h"

struct options {
    struct path_options paths;
    bool check, paused;
};

/* Exits after --help, --schema or --version, and on bad usage. */
struct options options_parse(int argc, char **argv);
