/* The ordered set against a plain model: a flag for each possible entry. */
#include "daemon/core/ordered_set.h"
#include "tests/unit/random.h"
#include "tests/unit/run.h"

#define IDS 1000
#define ENTRIES (5 * IDS) /* enough for many chunks */

static struct ordered_set set;
static bool model[ENTRIES];

/* Rises with the index. */
static struct set_entry entry_at(int64_t index)
{
    return (struct set_entry){index / IDS - 2, index % IDS + 1};
}

static bool is_entry(const struct set_entry *found, int index)
{
    if (index < 0)
        return !found;
    return found && found->key == entry_at(index).key && found->id == entry_at(index).id;
}

static void change(int64_t index, bool add)
{
    const bool changed = (add ? ordered_set_add : ordered_set_remove)(&set, entry_at(index));
    if (changed != (model[index] != add))
        ck_abort_msg("%s entry %ld gave %d", add ? "adding" : "removing", (long)index, changed);
    model[index] = add;
}

static void compare(void)
{
    int next = -1, last = -1;
    size_t before = set.count;

    for (int index = ENTRIES - 1; index >= 0; index--) {
        if (model[index]) {
            last = last < 0 ? index : last;
            next = index;
            before--;
        }
        if (!is_entry(ordered_set_from(&set, entry_at(index)), next) ||
            ordered_set_rank(&set, entry_at(index)) != before)
            ck_abort_msg("the set differs from the model at entry %d", index);
    }
    ck_assert_uint_eq(before, 0);
    ck_assert(is_entry(ordered_set_from(&set, SET_START), next));
    ck_assert(is_entry(ordered_set_last(&set), last));
}

START_TEST(random_changes)
{
    static const int percent_added[] = {90, 50, 5, 70, 0};
    uint64_t seed = (uint64_t)_i;

    for (int round = 0; round < 20; round++) {
        for (int step = 0; step < ENTRIES; step++) {
            const int64_t index = random_below(&seed, ENTRIES);
            change(index, random_below(&seed, 100) < percent_added[round / 4]);
        }
        compare();
    }
    ordered_set_free(&set);
}

START_TEST(filled_and_emptied_from_either_end)
{
    for (int pass = 0; pass < 2; pass++) {
        const bool backwards = (_i >> pass) & 1;
        for (int step = 0; step < ENTRIES; step++) {
            change(backwards ? ENTRIES - 1 - step : step, pass == 0);
            if (step % 1000 == 0)
                compare();
        }
        compare();
    }
    ordered_set_free(&set);
}

int main(void)
{
    Suite *suite = suite_create("ordered_set");
    TCase *tests = tcase_create("model");

    tcase_add_loop_test(tests, random_changes, 0, 4);
    tcase_add_loop_test(tests, filled_and_emptied_from_either_end, 0, 4);
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
