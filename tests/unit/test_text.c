#include "common/text.h"
#include "tests/unit/run.h"

static const char *const escapes[][2] = {
    {"", ""},
    {"plain \\ é 漢 😀", "plain \\ é 漢 😀"},
    {"a\nb\tc\r", "a\\nb\\tc\\x0d"},
    {"\x1b[2J\x7f", "\\x1b[2J\\x7f"},
    {"ls\u200e\u00a0-l", "ls\\xe2\\x80\\x8e\\xc2\\xa0-l"},
    {"a\u200d 👩\u200d🔬",
     "a\\xe2\\x80\\x8d 👩\u200d🔬"}, /* a joiner that joins nothing, and one that does */
    {"\xc2\x9b", "\\xc2\\x9b"},    /* C1 */
    {"\xe2\x80\xae\xe2\x80\xac", "\\xe2\\x80\\xae\\xe2\\x80\\xac"}, /* an override, and its end */
    {"\xff\xc3", "\\xff\\xc3"},                                     /* invalid, cut short */
    {"\xc0\xaf", "\\xc0\\xaf"},                                     /* overlong */
    {"\xed\xa0\x80", "\\xed\\xa0\\x80"},                            /* a surrogate */
    {"\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"},                   /* past U+10FFFF */
};

START_TEST(escapes_what_a_terminal_would_obey)
{
    AUTO_BUFFER struct buffer out = {0};

    text_escape(&out, escapes[_i][0], strlen(escapes[_i][0]));
    ck_assert_str_eq(buffer_text(&out), escapes[_i][1]);
}
END_TEST

START_TEST(treats_nul_as_a_byte)
{
    AUTO_BUFFER struct buffer out = {0};

    text_escape(&out, "a\0b", 3);
    ck_assert_str_eq(out.data, "a\\x00b");
    ck_assert(!text_is_utf8("a\0b", 3));
}
END_TEST

START_TEST(guesses_typos)
{
    AUTO_BUFFER struct buffer known = {0};
    AUTO_BUFFER struct buffer list = {0};

    buffer_append_word(&known, "core_size");
    buffer_append_word(&known, "max_size");
    buffer_append_word(&known, "queue");
    ck_assert_pstr_eq(text_nearest("maxsize", &known), "max_size");
    ck_assert_pstr_eq(text_nearest("Core-Size", &known), "core_size");
    ck_assert_pstr_eq(text_nearest("qeuue", &known), "queue");
    ck_assert_ptr_null(text_nearest("colour", &known));
    ck_assert_ptr_null(text_nearest("pool_size", &known));
    text_list(&list, &known);
    ck_assert_str_eq(list.data, "core_size, max_size or queue");
}
END_TEST

START_TEST(buffer_stays_terminated_as_it_grows_and_shrinks)
{
    AUTO_BUFFER struct buffer buffer = {0};

    buffer_consume(&buffer, 0);
    for (int i = 0; i < 100; i++)
        buffer_printf(&buffer, "%04d", i);
    ck_assert_uint_eq(strlen(buffer.data), 400);
    buffer_consume(&buffer, 392);
    ck_assert_str_eq(buffer.data, "00980099");
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("text");
    TCase *tests = tcase_create("text");

    tcase_add_loop_test(tests, escapes_what_a_terminal_would_obey, 0, COUNT_OF(escapes));
    tcase_add_test(tests, treats_nul_as_a_byte);
    tcase_add_test(tests, guesses_typos);
    tcase_add_test(tests, buffer_stays_terminated_as_it_grows_and_shrinks);
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
