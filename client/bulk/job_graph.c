#include "client/bulk/job_graph.h"

#include "client/io/json.h"
#include "client/jobs/selector.h"
#include "common/limits.h"
#include "common/refs.h"

enum mark { UNSEEN, ON_PATH, PLACED };
enum { CYCLE_NAMES = 8 };

/* A job on the path of a depth-first search, and how many of its dependencies were visited. */
struct step {
    size_t job, visited;
};

size_t job_graph_target(const json_t *ref)
{
    return json_is_array(ref) ? (size_t)json_int_at(ref, 0) : SIZE_MAX;
}

/* For each name, the indexes of the first two jobs that have it. */
static json_t *index_names(const struct job_file *file)
{
    json_t *names = json_object();
    for (size_t i = 0; i < file->count; i++) {
        const char *name = json_string_value(file->jobs[i].name);
        json_t *indexes = json_object_get(names, name);
        if (name && !indexes)
            json_object_set_new(names, name, json_pack("[I]", (json_int_t)i));
        else if (json_array_size(indexes) == 1)
            json_array_append_new(indexes, json_integer((json_int_t)i));
    }
    return names;
}

/* A name in the file wins over what else the word could mean. */
static bool resolve(struct conn *conn, const struct job_file *file, const json_t *names,
                    json_t *list, size_t at, struct error *error)
{
    const char *word = json_string_value(json_array_get(list, at));
    if (!word)
        return true;
    json_t *indexes = json_object_get(names, word);
    if (json_array_size(indexes) > 1)
        return error_set(error, ERROR_INVALID,
                         "\"%.80s\" is ambiguous: the jobs on lines %zu and %zu have that name",
                         word, file->jobs[job_graph_target(indexes)].line,
                         file->jobs[json_int_at(indexes, 1)].line);
    if (indexes)
        return json_array_set(list, at, indexes) == 0;
    if (strcmp(word, SELECTOR_LAST) == 0 && !file->incomplete)
        return json_array_set_new(list, at, json_integer(selector_last(conn))) == 0;
    enum ref_kind kind = ref_parse(word).kind;
    return kind == REF_IDS || kind == REF_BATCH || file->incomplete ||
           error_set(error, ERROR_INVALID, "no job in the file is named \"%.80s\"", word);
}

static void resolve_job(struct conn *conn, struct job_file *file, const json_t *names,
                        const struct file_job *job)
{
    struct error error;
    size_t count = 0;
    for (size_t i = 0; i < JOB_FILE_LISTS; i++) {
        for (size_t at = 0; at < json_array_size(job->lists[i]); at++, count++) {
            if (!resolve(conn, file, names, job->lists[i], at, &error)) {
                error_prefix(&error, "%s: ", job_file_lists[i]);
                job_file_report(file, job->line, &error);
            }
        }
    }
    if (count > LIMIT_DEPENDENCIES) {
        error_set(&error, ERROR_TOO_LARGE, "%zu dependencies is past the limit of %d", count,
                  LIMIT_DEPENDENCIES);
        job_file_report(file, job->line, &error);
    }
}

static void report_cycle(struct job_file *file, const struct step *path, size_t depth,
                         size_t target)
{
    size_t from = depth - 1;
    while (path[from].job != target)
        from--;
    AUTO_BUFFER struct buffer chain = {0};
    for (size_t i = from; i < depth && i - from < CYCLE_NAMES; i++)
        buffer_printf(&chain, "%.60s -> ", json_string_value(file->jobs[path[i].job].name));
    struct error error;
    error_set(&error, ERROR_INVALID, "the dependencies form a cycle: %s%s%.60s",
              buffer_text(&chain), depth - from > CYCLE_NAMES ? "... -> " : "",
              json_string_value(file->jobs[target].name));
    job_file_report(file, file->jobs[target].line, &error);
}

/* NULL after the last. */
static const json_t *next_ref(const struct job_file *file, struct step *step)
{
    json_t *const *lists = file->jobs[step->job].lists;
    size_t at = step->visited++, first = json_array_size(lists[0]);
    return at < first ? json_array_get(lists[0], at) : json_array_get(lists[1], at - first);
}

size_t *job_graph_sort(struct conn *conn, struct job_file *file)
{
    json_auto_t *names = index_names(file);
    for (size_t i = 0; i < file->count; i++)
        resolve_job(conn, file, names, &file->jobs[i]);

    size_t *order = xcalloc(file->count + 1, sizeof *order), placed = 0, depth = 0;
    AUTO_FREE enum mark *marks = xcalloc(file->count + 1, sizeof *marks);
    AUTO_FREE struct step *path = xcalloc(file->count + 1, sizeof *path);
    for (size_t root = 0; placed < file->count;) {
        const json_t *ref = depth > 0 ? next_ref(file, &path[depth - 1]) : NULL;
        size_t target = depth > 0 ? job_graph_target(ref) : root++;
        if (depth > 0 && !ref) {
            order[placed] = path[--depth].job;
            marks[order[placed++]] = PLACED;
        } else if (target != SIZE_MAX && marks[target] == UNSEEN) {
            marks[target] = ON_PATH;
            path[depth++] = (struct step){.job = target};
        } else if (target != SIZE_MAX && marks[target] == ON_PATH) {
            report_cycle(file, path, depth, target);
        }
    }
    return order;
}
