#include "common/paths.h"

#include <errno.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* NULL if it is unset or empty. */
static const char *variable(const char *name)
{
    const char *value = getenv(name);

    return value && *value ? value : NULL;
}

static char *join(const char *folder, const char *rest)
{
    size_t length = strlen(folder);

    while (length > 0 && folder[length - 1] == '/')
        length--;
    return xasprintf("%.*s/%s", (int)length, folder, rest);
}

/* A user with no home gets /, as from login(1). */
static const char *home_folder(void)
{
    const char *home = variable("HOME");

    if (home)
        return home;
    const struct passwd *user = getpwuid(geteuid());

    return user ? user->pw_dir : "/";
}

static char *xdg_path(const char *name, const char *in_home, const char *rest)
{
    const char *base = variable(name);

    if (base && *base == '/')
        return join(base, rest);
    AUTO_FREE char *folder = join(home_folder(), in_home);

    return join(folder, rest);
}

bool paths_is_in_home(const char *path)
{
    return path[0] == '~' && (!path[1] || path[1] == '/');
}

char *paths_expand_home(const char *path, const char *home)
{
    if (!paths_is_in_home(path))
        return xstrdup(path);
    return path[1] ? join(home, path + 2) : xstrdup(home);
}

bool paths_same_file(const char *a, const char *b)
{
    struct stat first, second;

    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

bool paths_make_absolute(char **path, const char *what, struct error *error)
{
    /* A shell leaves the ~ of --state-dir=~/x as it is. */
    if (paths_is_in_home(*path) && access(*path, F_OK) < 0) {
        AUTO_FREE char *typed = *path;

        *path = paths_expand_home(typed, home_folder());
    }
    if (**path == '/')
        return true;
    if (!**path)
        return error_set(error, ERROR_INVALID, "the path of the %s is empty", what);
    AUTO_FREE char *cwd = getcwd(NULL, 0);

    if (!cwd)
        return error_set(error, ERROR_INVALID,
                         "the %s \"%.200s\" is relative, and the current directory is unknown: %s",
                         what, *path, strerror(errno));
    AUTO_FREE char *relative = *path;

    *path = join(cwd, relative);
    return true;
}

static bool resolve(const struct path_options *options, const char *socket_path,
                    struct paths *paths, struct error *error)
{
    bool system = options->system || geteuid() == 0;
    const char *state_dir = options->state_dir;

    if (!state_dir && !options->system)
        state_dir = variable("POOLD_STATE_DIR");
    *paths = (struct paths){
        .config = options->config ? xstrdup(options->config)
                  : system        ? xstrdup("/etc/poold/poold.yaml")
                                  : xdg_path("XDG_CONFIG_HOME", ".config", "poold/poold.yaml"),
        .state_dir = state_dir ? xstrdup(state_dir)
                     : system  ? xstrdup("/var/lib/poold")
                               : xdg_path("XDG_STATE_HOME", ".local/state", "poold"),
        .config_named = options->config != NULL,
        .socket_named = socket_path || options->system,
    };
    paths->socket = socket_path            ? xstrdup(socket_path)
                    : system && !state_dir ? xstrdup(PATHS_SYSTEM_SOCKET)
                                           : join(paths->state_dir, "poold.sock");
    if (paths_make_absolute(&paths->config, "config file", error) &&
        paths_make_absolute(&paths->state_dir, "state folder", error) &&
        paths_make_absolute(&paths->socket, "socket", error))
        return true;
    paths_free(paths);
    return false;
}

bool paths_for_daemon(const struct path_options *options, struct paths *paths, struct error *error)
{
    return resolve(options, options->socket, paths, error);
}

bool paths_for_client(const struct path_options *options, struct paths *paths, struct error *error)
{
    bool by_flag = options->socket || options->system;

    return resolve(options, by_flag ? options->socket : variable("POOLD_SOCKET"), paths, error);
}

void paths_free(struct paths *paths)
{
    free(paths->config);
    free(paths->state_dir);
    free(paths->socket);
    *paths = (struct paths){0};
}

bool paths_socket_address(const char *path, struct sockaddr_un *address, struct error *error)
{
    size_t length = strlen(path);

    if (length >= sizeof address->sun_path)
        return error_set(error, ERROR_INVALID,
                         "the socket path is too long: %.400s has %zu bytes, and the limit is %zu; "
                         "name a shorter one with --socket",
                         path, length, sizeof address->sun_path - 1);
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(address->sun_path, path, length + 1);
    return true;
}

int paths_make_folder(const char *path, unsigned mode)
{
    AUTO_FREE char *partial = xstrdup(path);
    struct stat status;

    for (char *end = partial; *end;) {
        end += strspn(end, "/");
        end += strcspn(end, "/");
        char kept = *end;

        *end = '\0';
        if (mkdir(partial, mode) < 0 && errno != EEXIST)
            return -errno;
        *end = kept;
    }
    if (stat(path, &status) < 0)
        return -errno;
    return S_ISDIR(status.st_mode) ? 0 : -ENOTDIR;
}

char *paths_sibling(const char *program)
{
    char self[PATH_MAX];
    ssize_t length = readlink("/proc/self/exe", self, sizeof self);
    const char *slash = length > 0 ? memrchr(self, '/', (size_t)length) : NULL;

    return xasprintf("%.*s/%s", slash ? (int)(slash - self) : 0, slash ? self : "", program);
}
