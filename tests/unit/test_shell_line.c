#include "common/alloc.h"
#include "common/shell_line.h"
#include "tests/unit/run.h"

/* A line, and for each byte: - for none, s and d for the quotes, i for inert. */
static const char *const quotings[][2] = {
    {"a 'b\"' \"c'\"", "---sss--ddd"},
    {"\\'a \"\\\"\" '\\'", "-i---did--ss"},
    {"a#b #c'\nd", "----iii--"},
    {"cat <<E\n'a", "-------iii"},
    {"a\\", "--"},
};

START_TEST(quoting_is_followed)
{
    AUTO_FREE enum quoting *quoting = shell_line_quoting(quotings[_i][0]);
    char marks[32] = "";

    for (size_t i = 0; quotings[_i][0][i]; i++)
        marks[i] = "-sdi"[quoting[i]];
    ck_assert_str_eq(marks, quotings[_i][1]);
}

static const char *const bashisms[][2] = {
    {"make &>log", "&>"},
    {"make |& tee log", "|&"},
    {"[[ -f x ]] || exit", "[[ "},
    {"cd x && source env.sh", "source "},
    {"touch a{1..3}", "{a,b} or {1..9}"},
    {"cp x{,.bak}", "{a,b} or {1..9}"},
    {"sleep \"$RANDOM\"", "$RANDOM"},
    {"diff <(a) b", "<("},
    {"echo '&>' \"&>\" \\&> x # &>", NULL},
    {"a & >x; b >x 2>&1", NULL},
    {"bash -c 'source x; echo $RANDOM'", NULL},
    {"find source -exec rm {} + ; echo ${a,} [[:alpha:]]; awk '{a,b}'", NULL},
};

START_TEST(bashisms_are_found_only_where_a_shell_reads_them)
{
    const struct bashism *found = shell_line_bashism(bashisms[_i][0]);

    ck_assert_pstr_eq(found ? found->text : NULL, bashisms[_i][1]);
}

int main(void)
{
    Suite *suite = suite_create("shell_line");
    TCase *tests = tcase_create("shell_line");

    tcase_add_loop_test(tests, quoting_is_followed, 0, COUNT_OF(quotings));
    tcase_add_loop_test(tests, bashisms_are_found_only_where_a_shell_reads_them, 0,
                        COUNT_OF(bashisms));
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
