/* Where the config, the state and the socket are. Both programs must agree. */
#pragma once

#include <stdbool.h>
#include <sys/un.h>

#include "common/error.h"

#define PATHS_SYSTEM_SOCKET "/run/poold/poold.sock"

/* What the command line said; NULL where it was silent. */
struct path_options {
    const char *config, *state_dir, *socket;
    bool system;
};

/* All absolute. */
struct paths {
    char *config, *state_dir, *socket;
    bool config_named;     /* then it must exist */
    bool socket_named;     /* by --socket or --system, or for a client by $POOLD_SOCKET */
    bool socket_inherited; /* from a service manager, which owns the file */
};

/* The daemon ignores $POOLD_SOCKET: it names another daemon when one starts inside a job. */
bool paths_for_daemon(const struct path_options *options, struct paths *paths, struct error *error);
bool paths_for_client(const struct path_options *options, struct paths *paths, struct error *error);
void paths_free(struct paths *paths);

/* Fails, naming the limit, if the path does not fit. */
bool paths_socket_address(const char *path, struct sockaddr_un *address, struct error *error);
/* Whether both exist and are one file. Safe in a vfork child. */
bool paths_same_file(const char *a, const char *b);
/* Whether the path is ~ or begins with ~/. */
bool paths_is_in_home(const char *path);
/* The path with `home` in place of such a ~. To be freed. */
char *paths_expand_home(const char *path, const char *home);
/* mkdir -p. Returns 0 or a negative errno. */
int paths_make_folder(const char *path, unsigned mode);
/* Replaces an allocated path. `what` names it in an error. */
bool paths_make_absolute(char **path, const char *what, struct error *error);
/* The absolute path of another of poold's programs, next to the running one. To be freed. */
char *paths_sibling(const char *program);
