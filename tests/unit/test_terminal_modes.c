#include "common/alloc.h"
#include "common/terminal_modes.h"
#include "tests/unit/run.h"

static const struct {
    const char *output, *set, *undo;
} cases[] = {
    {"plain\r\n\033[2J\033[1;31mred\033[0m", "", ""},
    {"\033[1m", "", "\033[0m"},
    {"\033[?1049h\033[?1h\033=\033[?25l",
     "\033[?1049h\033[?25l\033[?1h\033=", "\033>\033[?1l\033[?25h\033[?1049l"},
    {"\033[?1049h\033[?25l\033[?25h\033[?1049l", "", ""},
    {"\033[?1002;1006;9999h\033[?1002l", "\033[?1006h", "\033[?1006l"},
    {"\033[>4;2m\033[>1u", "\033[>1u\033[>4;2m", "\033[>4m\033[<u"},
    {"\033[>4;2m\033[>1u\033[>4;m\033[<u", "", ""},
    {"\033[2;20r", "", "\0337\033[r\0338"},
    {"\033[?1049h\033c", "", ""},
    {"\033[?10\033[?2004h", "\033[?2004h", "\033[?2004l"},
};

static void expect(const struct terminal_modes *modes, bool undo, const char *expected)
{
    char text[TERMINAL_MODES_BYTES] = "";

    terminal_modes_text(modes, undo, text);
    ck_assert_str_eq(text, expected);
}

START_TEST(modes_follow_the_output_wherever_it_is_split)
{
    const char *output = cases[_i].output;

    for (size_t split = 0; split <= strlen(output); split++) {
        struct terminal_modes modes = {0};

        terminal_modes_feed(&modes, output, split);
        terminal_modes_feed(&modes, output + split, strlen(output) - split);
        expect(&modes, false, cases[_i].set);
        expect(&modes, true, cases[_i].undo);
    }
}

int main(void)
{
    Suite *suite = suite_create("terminal modes");
    TCase *tests = tcase_create("modes");

    tcase_add_loop_test(tests, modes_follow_the_output_wherever_it_is_split, 0, COUNT_OF(cases));
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
