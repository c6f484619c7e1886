#include "common/limits.h"
#include "daemon/config/config.h"
#include "tests/unit/run.h"

static struct config *config;
static struct config_report report;

static void forget(void)
{
    config_free(config);
    config = NULL;
    config_report_free(&report);
}

static void parse(const char *text, size_t length)
{
    forget();
    config = config_parse("f", text, length, &report);
}

static void expect_valid(const char *text, size_t length)
{
    parse(text, length);
    ck_assert_str_eq(buffer_text(&report.errors), "");
    ck_assert_ptr_nonnull(config);
}

static void expect_errors(const char *text, const char *errors)
{
    parse(text, strlen(text));
    ck_assert_str_eq(buffer_text(&report.errors), errors);
    ck_assert_ptr_null(config);
}

static const char *const mistakes[][2] = {
    {"pools:\n  a:\n    core_sise: 2\n    prestart: flase\n    keep_alive: 10x\ndeamon:\n",
     "f:3:5: unknown key \"core_sise\"; did you mean \"core_size\"?\nf:4:15: prestart: \"flase\" "
     "is not a boolean; use true or false\nf:5:17: keep_alive: \"10x\" is not a duration; use "
     "seconds, or units as in 250ms, 90s, 1h30m or 2d\nf:6:1: unknown key \"deamon\"; did you mean "
     "\"daemon\"?\n"},
    {"pools: {a: {nice: 1}}", "f:1:13: unknown key \"nice\"; did you mean \"worker.nice\"?\n"},
    {"pools: {a: {hooks: {zzz: 1}}}",
     "f:1:21: unknown key \"hooks.zzz\"; use before, after or timeout\n"},
    {"pools:\n  a:\n  a:\n", "f:3:3: duplicate key \"a\"; the first is on line 2\n"},
    {"pools: {a: {core_size: 3, max_size: 2, queue: direct, rejection: discard-oldest}}",
     "f:1:24: pool a: core_size: 3 is above max_size; use 0 to 2, or raise max_size\nf:1:66: pool "
     "a: rejection: a direct queue has no oldest job to discard; use another policy, or a queue "
     "with a capacity above 0\n"},
    {"pools: {a: {queue: direct, queue_capacity: 1}}",
     "f:1:44: pool a: queue_capacity: a direct queue holds no jobs; use 0, or a fifo or priority "
     "queue\n"},
    {"pools: {a: &a {max_size: 4097}, b: *a}",
     "f:1:26: max_size: 4097 is out of range; use 1 to 4096\n"},
    {"daemon: {sync: \"\\e\"}",
     "f:1:16: sync: \"\\x1b\" is not a choice; use always or periodic\n"},
    {"pools: [a]", "f:1:8: pools: expected \"key: value\" lines, not a list\n"},
    {"pools:\n\ta:\n", "f:2:1: YAML does not allow a tab here; indent with spaces\n"},
    {"daemon:\n  sync: always\n\tretain: 1d\n",
     "f:3:1: YAML does not allow a tab here; indent with spaces\n"},
    {"x-a: */5 * * * *\n",
     "f:1:6: a value that starts with * needs quotes, as in \"*/5 * * * *\"\n"},
    {"x-a:\n  b:\u00a0c\n", "f:2:3: this holds a no-break space (U+00A0); use an ordinary space\n"},
    {"x-a: @daily\n", "f:1:6: a value that starts with @ needs quotes\n"},
    {"x-a: ! test -e lock\n",
     "f:1:6: YAML tags are not supported; a value that starts with ! needs quotes\n"},
    {"x-a: 'open\n", "f:1:6: this quote is never closed\n"},
    {"x-a: \"\\0\"\n", "f:1:6: text cannot hold a NUL byte\n"},
    {"x-a: &a [*a]\n", "f:1:10: *a is inside its own anchor, which makes a cycle\n"},
    {"pools: *p\n", "f:1:8: *p has no anchor &p above it; if it is text, it needs quotes\n"},
    {"pools: {<<: 1}\n", "f:1:13: << takes a mapping such as *name, or a list of them\n"},
    {"daemon:\n---\npools:\n",
     "f:3:1: a second YAML document starts here; remove the --- line above it\n"},
    {"daemon:\n# \xe9\xe9\n", "f:2:4: the text is not valid UTF-8; save the file as UTF-8\n"},
};

START_TEST(reports_each_mistake_in_its_place)
{
    expect_errors(mistakes[_i][0], mistakes[_i][1]);
}
END_TEST

static const char *const empties[] = {
    "", "\n\n", "# none", "---\n", "{}", "daemon:\npools:\n---\n", "pools:\n  default:\n"};

START_TEST(an_empty_file_gives_the_defaults)
{
    expect_valid(empties[_i], strlen(empties[_i]));
    ck_assert_uint_eq(config->pool_count, 1);
    ck_assert_str_eq(config->pools[0].name, "default");
    ck_assert_int_ge(config->pools[0].settings.core_size, 1);
    ck_assert_uint_eq(fields_count_given(&pool_fields, &config->pools[0].settings), 0);
    ck_assert_int_eq(config->daemon.stop_grace, 30000);
}
END_TEST

static const char sample[] = "x-small: &small {max_size: 2, queue: fifo}\n"
                             "x-slow: &slow {max_size: 9, keep_alive: 5 min}\n"
                             "daemon:\n"
                             "  retain: null\n"
                             "pools:\n"
                             "  build:\n"
                             "    queue: direct\n"
                             "    <<: [*small, *slow]\n"
                             "    worker:\n"
                             "      limits: {as: 8GiB}\n"
                             "      env:\n"
                             "        A: 010\n"
                             "        B:\n"
                             "  default:\n";

static const struct saving {
    const char *start, *newline;
    bool wide;
} savings[] = {
    {"", "\n", false},          {"\xef\xbb\xbf", "\n", false}, {"", "\r\n", false},
    {"", "  \n", false},        {"", "\t\n", false},           {"", "\n \n\n", false},
    {"\xff\xfe", "\r\n", true},
};

START_TEST(reads_the_same_however_it_is_saved)
{
    const struct saving *saving = &savings[_i];
    AUTO_BUFFER struct buffer file = {0};

    buffer_set_text(&file, saving->start);
    for (const char *at = sample; at[1]; at++) {
        const char plain[] = {*at, '\0'};

        for (const char *out = *at == '\n' ? saving->newline : plain; *out; out++)
            buffer_append(&file, (const char[]){*out, '\0'}, saving->wide ? 2 : 1);
    }
    expect_valid(file.data, file.length);
    const struct pool_settings *build = &config->pools[0].settings;

    ck_assert_uint_eq(config->pool_count, 2);
    ck_assert_int_eq(config->daemon.retain, UNBOUNDED);
    ck_assert(build->core_size == 2 && build->max_size == 2 && build->keep_alive == 300000);
    ck_assert(build->queue == QUEUE_DIRECT && build->queue_capacity == 0);
    ck_assert_int_eq(build->worker.limits.as, INT64_C(8) << 30);
    ck_assert_uint_eq(build->worker.env.length, 9);
    ck_assert_mem_eq(build->worker.env.data, "A=010\0B=", 9);
}
END_TEST

START_TEST(warns_of_a_size_that_is_never_reached)
{
    const char *text = "pools:\n  a: {core_size: 1, max_size: 4}\n  b: {core_size: 0}\n"
                       "  c: {core_size: 1, max_size: 4, growth: eager}\n";

    expect_valid(text, strlen(text));
    ck_assert_str_eq(buffer_text(&report.warnings),
                     "f:2:31: pool a: max_size is never reached, since a pool grows past core_size "
                     "only when its queue is full; set queue_capacity, or growth: eager\n");
}
END_TEST

START_TEST(bounds_size_and_depth)
{
    AUTO_FREE char *text = xcalloc(LIMIT_CONFIG_BYTES + 2, 1);

    memset(text, '#', LIMIT_CONFIG_BYTES + 1);
    expect_valid(text, LIMIT_CONFIG_BYTES);
    expect_errors(text, "f:1:1: the file is past the limit of 1 MiB\n");
    memset(text, '[', LIMIT_CONFIG_BYTES);
    text[LIMIT_CONFIG_BYTES] = '\0';
    expect_errors(text, "f:1:33: nested past the limit of 32 levels\n");
}
END_TEST

START_TEST(bounds_aliases)
{
    AUTO_BUFFER struct buffer text = {0};

    buffer_set_text(&text, "x-0: &0 x\n");
    for (int i = 1; i < 80; i++)
        buffer_printf(&text, "x-%d: &%d [*%d, *%d]\n", i, i, i - 1, i - 1);
    expect_errors(text.data, "f:20:17: aliases expand the file past the limit of 32 MiB\n");
}
END_TEST

START_TEST(bounds_pools)
{
    AUTO_BUFFER struct buffer text = {0};

    buffer_set_text(&text, "pools:\n");
    for (int i = 1; i < LIMIT_POOLS; i++)
        buffer_printf(&text, "  p%d:\n", i);
    expect_valid(text.data, text.length);
    ck_assert_uint_eq(config->pool_count, LIMIT_POOLS);
    buffer_printf(&text, "  extra:\n");
    expect_errors(text.data, "f:1025:3: past the limit of 1024 pools, counting default\n");
}
END_TEST

START_TEST(loads_files)
{
    config = config_load("config/laptop.yaml", true, &report);
    ck_assert(config && report.warnings.length == 0);
    forget();
    config = config_load("config/absent.yaml", false, &report);
    ck_assert(config && config->pool_count == 1);
    forget();
    ck_assert_ptr_null(config_load("config/absent.yaml", true, &report));
    ck_assert_str_eq(report.errors.data,
                     "config/absent.yaml: cannot be read: No such file or directory\n");
    forget();
    ck_assert_ptr_null(config_load("config", false, &report));
    ck_assert_str_eq(report.errors.data, "config: cannot be read: Is a directory\n");
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("config");
    TCase *tests = tcase_create("config");

    tcase_add_checked_fixture(tests, NULL, forget);
    tcase_add_loop_test(tests, reports_each_mistake_in_its_place, 0, COUNT_OF(mistakes));
    tcase_add_loop_test(tests, an_empty_file_gives_the_defaults, 0, COUNT_OF(empties));
    tcase_add_loop_test(tests, reads_the_same_however_it_is_saved, 0, COUNT_OF(savings));
    tcase_add_test(tests, warns_of_a_size_that_is_never_reached);
    tcase_add_test(tests, bounds_size_and_depth);
    tcase_add_test(tests, bounds_aliases);
    tcase_add_test(tests, bounds_pools);
    tcase_add_test(tests, loads_files);
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
