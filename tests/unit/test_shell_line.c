#include "common/alloc.h"
#include "common/shell_line.h"
#include "tests/unit/run.h"

/* A line, and for each byte: - for none, s and d for the quotes, i for inert, a for
 * arithmetic and u for unsure. */
static const char *const quotings[][2] = {
    {"a 'b\"' \"c'\"", "---sss--ddd"},
    {"\\'a \"\\\"\" '\\'", "-i---did--ss"},
    {"a#b #c'\nd", "----iii--"},
    {"cat <<E\n'a", "-------uuu"},
    {"cat <<<a\n'b'", "----------ss"},
    {"\"a$(b \"c\" ')')d\"", "-ddd---dd--ss-dd"},
    {"$((1+(2)))a ((b))", "---aaaaaaa----aaa"},
    {"${a:-\"}\"}b `c`d", "--uuuuuuu---uu-"},
    {"$(case a in b) c", "--uuuuuuuuuuuuuu"},
    {"case a in b) 'c'", "--------------ss"},
    {"a\\", "--"},
};

START_TEST(quoting_is_followed)
{
    AUTO_FREE enum quoting *quoting = shell_line_quoting(quotings[_i][0]);
    char marks[32] = "";

    for (size_t i = 0; quotings[_i][0][i]; i++)
        marks[i] = "-sdiau"[quoting[i]];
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
    {"[ a == b ]", "== "},
    {"echo $((a == b))", NULL},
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

static const struct {
    const char *line;
    unsigned used;
} parameters[] = {
    {"cp \"$1\" ${3%.c}", 1 << 1 | 1 << 3},     {"awk '{print $1}' \\$2 # $3", 0},
    {"exec sort \"$@\"", SHELL_ALL_PARAMETERS}, {"for f; do :; done", SHELL_ALL_PARAMETERS},
    {"for f in a b; do echo shift; done", 0},
};

START_TEST(the_parameters_that_a_line_uses_are_found)
{
    ck_assert_uint_eq(shell_line_parameters(parameters[_i].line), parameters[_i].used);
}

int main(void)
{
    Suite *suite = suite_create("shell_line");
    TCase *tests = tcase_create("shell_line");

    tcase_add_loop_test(tests, quoting_is_followed, 0, COUNT_OF(quotings));
    tcase_add_loop_test(tests, bashisms_are_found_only_where_a_shell_reads_them, 0,
                        COUNT_OF(bashisms));
    tcase_add_loop_test(tests, the_parameters_that_a_line_uses_are_found, 0, COUNT_OF(parameters));
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
