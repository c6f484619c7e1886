#include "common/env.h"
#include "tests/unit/run.h"

#define WORDS(literal) ((struct buffer){.data = (char[]){literal}, .length = sizeof(literal)})

START_TEST(the_last_value_wins_in_the_first_place)
{
    static const char expected[] = "A=3\0AB=x=y\0B=\0C=\xff\n";
    const struct buffer *layers[] = {&WORDS("A=1\0AB=x=y\0B=2\0A=2"), NULL, &(struct buffer){0},
                                     &WORDS("C=\xff\n\0B=\0A=3")};
    AUTO_BUFFER struct buffer env = {0};

    env_merge(&env, layers, COUNT_OF(layers));
    ck_assert_uint_eq(env.length, sizeof expected);
    ck_assert_mem_eq(env.data, expected, sizeof expected);
    ck_assert_str_eq(env_find(&env, "AB"), "x=y");
    ck_assert_ptr_null(env_find(&env, "ABC"));
}

START_TEST(a_huge_environment_merges_into_itself)
{
    AUTO_BUFFER struct buffer env = {0};

    for (int i = 0; i < 200000; i++) {
        AUTO_FREE char *name = xasprintf("V%d", i);

        env_add_number(&env, name, i);
    }
    size_t length = env.length;
    env_merge(&env, (const struct buffer *[]){&env, &env}, 2);
    ck_assert_uint_eq(env.length, length);
    ck_assert_str_eq(env_find(&env, "V199999"), "199999");
}

int main(void)
{
    Suite *suite = suite_create("env");
    TCase *tests = tcase_create("merge");

    tcase_add_test(tests, the_last_value_wins_in_the_first_place);
    tcase_add_test(tests, a_huge_environment_merges_into_itself);
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
