#include "common/env.h"

#include <inttypes.h>
#include <stdlib.h>

struct variable {
    const char *word; /* NULL once a later value has taken its place */
    size_t name_length;
};

static int compare_names(const struct variable *a, const struct variable *b)
{
    if (a->name_length != b->name_length)
        return a->name_length < b->name_length ? -1 : 1;
    return memcmp(a->word, b->word, a->name_length);
}

/* Orders indexes by the name that they point at, then by appearance. */
static int compare_indexes(const void *left, const void *right, void *context)
{
    const struct variable *variables = context;
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    int order = compare_names(&variables[a], &variables[b]);

    return order ? order : (a > b) - (a < b);
}

/* By sorting, since names could be chosen to collide in a hash table. */
static void drop_repeats(struct variable *variables, size_t count)
{
    AUTO_FREE size_t *order = xcalloc(count + 1, sizeof *order);
    struct variable *first = NULL;

    for (size_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_indexes, variables);
    for (size_t i = 0; i < count; i++) {
        struct variable *next = &variables[order[i]];

        if (first && compare_names(first, next) == 0) {
            first->word = next->word;
            next->word = NULL;
        } else {
            first = next;
        }
    }
}

void env_merge(struct buffer *out, const struct buffer *const *layers, size_t count)
{
    AUTO_FREE struct variable *variables = NULL;
    size_t used = 0, capacity = 0;
    struct buffer merged = {0};

    for (size_t i = 0; i < count; i++) {
        if (!layers[i])
            continue;
        WORDS_FOREACH (word, layers[i]) {
            if (used == capacity) {
                capacity = capacity ? 2 * capacity : 64;
                variables = xreallocarray(variables, capacity, sizeof *variables);
            }
            variables[used++] = (struct variable){word, strcspn(word, "=")};
        }
    }
    drop_repeats(variables, used);
    for (size_t i = 0; i < used; i++)
        if (variables[i].word)
            buffer_append_word(&merged, variables[i].word);
    buffer_free(out);
    *out = merged;
}

const char *env_find(const struct buffer *env, const char *name)
{
    size_t length = strlen(name);
    const char *value = NULL;

    WORDS_FOREACH (word, env) {
        if (strncmp(word, name, length) == 0 && word[length] == '=')
            value = word + length + 1;
    }
    return value;
}

void env_add(struct buffer *env, const char *name, const char *value)
{
    buffer_append(env, name, strlen(name));
    buffer_append(env, "=", 1);
    buffer_append_word(env, value);
}

void env_add_number(struct buffer *env, const char *name, int64_t value)
{
    buffer_printf(env, "%s=%" PRId64, name, value);
    buffer_append_word(env, "");
}

void env_add_identity(struct buffer *env, int64_t job, int64_t attempt, const char *pool,
                      uint32_t worker, int64_t slot, const char *socket)
{
    env_add_number(env, "POOLD_JOB_ID", job);
    env_add(env, "POOLD_POOL", pool);
    env_add_number(env, "POOLD_WORKER", worker);
    env_add_number(env, "POOLD_SLOT", slot);
    env_add_number(env, "POOLD_ATTEMPT", attempt);
    env_add(env, "POOLD_SOCKET", socket);
}
