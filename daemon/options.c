#include "daemon/options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <sysexits.h>

#include "common/version.h"
#include "daemon/config/json_schema.h"

static const char usage[] =
    "Usage: poold [--config FILE] [--socket PATH] [--state-dir DIR] [--system] [--check]\n"
    "             [--paused]\n"
    "\n"
    "Hosts pools of workers and runs the jobs that poolctl submits. It stays in the\n"
    "foreground and logs to stderr. poolctl starts one by itself when it needs to.\n"
    "\n"
    "  --config FILE    The pools, in YAML. Without a file there is one pool, `default`\n"
    "  --socket PATH    Where to listen\n"
    "  --state-dir DIR  Where jobs and their output are kept; also $POOLD_STATE_DIR\n"
    "  --system         Use the system's paths, as root does\n"
    "  --paused         Start nothing until `poolctl daemon resume`\n"
    "  --check          Check the config, and exit 0 or 78\n"
    "  --schema         Print the config's JSON Schema\n"
    "  --version        Print the version\n"
    "\n"
    "TERM and INT stop it, HUP reloads the config, and USR2 makes it exit at once and\n"
    "leave running jobs to the next daemon.\n"
    "\n"
    "Examples:\n"
    "  poold --check --config pools.yaml\n"
    "  poold --config pools.yaml --state-dir ./state\n";

static _Noreturn void bad_usage(void)
{
    fputs("Try `poold --help`.\n", stderr);
    exit(EX_USAGE);
}

static int print_schema(void)
{
    json_auto_t *schema = json_schema_build();
    return json_dumpf(schema, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(15)) < 0 || puts("") < 0;
}

struct options options_parse(int argc, char **argv)
{
    static const struct option known[] = {
        {"config", required_argument, NULL, 'c'},
        {"socket", required_argument, NULL, 's'},
        {"state-dir", required_argument, NULL, 'd'},
        {"system", no_argument, NULL, 'y'},
        {"check", no_argument, NULL, 'k'},
        {"paused", no_argument, NULL, 'p'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},
        {"schema", no_argument, NULL, 'j'},
        {0},
    };
    struct options options = {0};
    for (int option; (option = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
        switch (option) {
        case 'c':
            options.paths.config = optarg;
            break;
        case 's':
            options.paths.socket = optarg;
            break;
        case 'd':
            options.paths.state_dir = optarg;
            break;
        case 'y':
            options.paths.system = true;
            break;
        case 'k':
            options.check = true;
            break;
        case 'p':
            options.paused = true;
            break;
        case 'h':
            exit(fputs(usage, stdout) < 0);
        case 'j':
            exit(print_schema());
        case 'v':
            exit(puts("poold " POOLD_VERSION) < 0);
        default:
            bad_usage();
        }
    }
    if (optind < argc) {
        fprintf(stderr, "poold: unexpected argument '%s'; a config file follows --config\n",
                argv[optind]);
        bad_usage();
    }
    return options;
}
