/* The end of every unit test program: `int main(void) { return run_suite(suite); }` */
#pragma once

#include <check.h>
#include <stdbool.h>
#include <stdlib.h>

/* Runs and frees the suite. Returns the program's exit status. CK_RUN_CASE picks one case. */
static inline int run_suite(Suite *suite)
{
    SRunner *runner = srunner_create(suite);

    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
