#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/paths.h"
#include "tests/unit/run.h"

enum { NOBODY = 65534 };

/* Each test has a process of its own. */
static void set_up(void)
{
    ck_assert(clearenv() == 0 && setenv("HOME", "/home/ana/", 1) == 0 && chdir("/") == 0);
}

/* `expected` is the config, the state and the socket, each with ! if it was named. */
static void expect_paths(bool client, struct path_options options, const char *expected)
{
    struct paths paths;
    struct error error;

    ck_assert((client ? paths_for_client : paths_for_daemon)(&options, &paths, &error));
    AUTO_FREE char *actual =
        xasprintf("%s%s %s %s%s", paths.config, paths.config_named ? "!" : "", paths.state_dir,
                  paths.socket, paths.socket_named ? "!" : "");

    ck_assert_str_eq(actual, expected);
    paths_free(&paths);
}

START_TEST(a_user_has_xdg_paths)
{
    const char *defaults = "/home/ana/.config/poold/poold.yaml /home/ana/.local/state/poold "
                           "/home/ana/.local/state/poold/poold.sock";
    bool root = geteuid() == 0;

    if (root) {
        expect_paths(true, (struct path_options){0},
                     "/etc/poold/poold.yaml /var/lib/poold /run/poold/poold.sock");
        ck_assert_int_eq(seteuid(NOBODY), 0);
    }
    expect_paths(true, (struct path_options){0}, defaults);
    setenv("XDG_CONFIG_HOME", "", 1);
    setenv("XDG_STATE_HOME", "relative", 1);
    expect_paths(false, (struct path_options){0}, defaults);
    setenv("XDG_CONFIG_HOME", "/c", 1);
    setenv("XDG_STATE_HOME", "/s", 1);
    expect_paths(true, (struct path_options){0},
                 "/c/poold/poold.yaml /s/poold /s/poold/poold.sock");
    ck_assert(!root || seteuid(0) == 0);
}
END_TEST

START_TEST(flags_win_over_variables)
{
    setenv("POOLD_STATE_DIR", "/e", 1);
    expect_paths(true, (struct path_options){.config = "c"}, "/c! /e /e/poold.sock");
    setenv("POOLD_SOCKET", "/v", 1);
    expect_paths(true, (struct path_options){.config = "c"}, "/c! /e /v!");
    expect_paths(false, (struct path_options){.config = "c", .state_dir = "s"},
                 "/c! /s /s/poold.sock");
    expect_paths(true, (struct path_options){.config = "c", .socket = "f"}, "/c! /e /f!");
    expect_paths(true, (struct path_options){.system = true},
                 "/etc/poold/poold.yaml /var/lib/poold /run/poold/poold.sock!");
}
END_TEST

START_TEST(a_socket_path_is_never_cut)
{
    struct sockaddr_un address;
    struct error error;
    char path[109] = "";

    memset(path, 'x', 107);
    ck_assert(paths_socket_address(path, &address, &error));
    ck_assert_str_eq(address.sun_path, path);
    path[107] = 'x';
    ck_assert(!paths_socket_address(path, &address, &error));
    ck_assert_ptr_nonnull(strstr(error.message, "108 bytes, and the limit is 107"));
}
END_TEST

START_TEST(makes_folders)
{
    char top[] = "/tmp/poold-paths-XXXXXX";
    struct stat status;

    ck_assert(mkdtemp(top) && chdir(top) == 0);
    ck_assert_int_eq(paths_make_folder("a//b/", 0700), 0);
    ck_assert_int_eq(paths_make_folder("a/b", 0700), 0);
    ck_assert(stat("a/b", &status) == 0 && (status.st_mode & 0777) == 0700);
    ck_assert_int_eq(mkfifo("file", 0600), 0);
    ck_assert_int_eq(paths_make_folder("file", 0700), -ENOTDIR);
    ck_assert(unlink("file") == 0 && rmdir("a/b") == 0 && rmdir("a") == 0 && rmdir(top) == 0);
}
END_TEST

START_TEST(finds_a_sibling)
{
    AUTO_FREE char *self = paths_sibling("test_paths");

    ck_assert_int_eq(access(self, X_OK), 0);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("paths");
    TCase *tests = tcase_create("paths");

    tcase_add_checked_fixture(tests, set_up, NULL);
    tcase_add_test(tests, a_user_has_xdg_paths);
    tcase_add_test(tests, flags_win_over_variables);
    tcase_add_test(tests, a_socket_path_is_never_cut);
    tcase_add_test(tests, makes_folders);
    tcase_add_test(tests, finds_a_sibling);
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
