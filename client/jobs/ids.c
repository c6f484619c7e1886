#include "client/jobs/ids.h"

#include "client/io/json.h"
#include "common/limits.h"

static json_t *last_of(const json_t *array)
{
    return json_array_get(array, json_array_size(array) - 1);
}

static void append_id(json_t *pages, json_int_t id)
{
    json_t *page = last_of(pages), *end = last_of(last_of(page));
    if (end && json_integer_value(end) == id - 1)
        json_integer_set(end, id);
    else if (page && json_array_size(page) < LIMIT_ID_RANGES)
        json_array_append_new(page, json_pack("[II]", id, id));
    else
        json_array_append_new(pages, json_pack("[[II]]", id, id));
}

void ids_append(json_t *pages, const json_t *ids)
{
    ARRAY_FOREACH (id, ids)
        append_id(pages, json_integer_value(id));
}

json_int_t ids_next(const json_t *pages, struct id_cursor *cursor)
{
    for (;;) {
        const json_t *page = json_array_get(pages, cursor->page);
        const json_t *range = json_array_get(page, cursor->range);
        json_int_t first = json_int_at(range, 0);
        if (cursor->id < json_int_at(range, 1))
            return cursor->id = cursor->id < first ? first : cursor->id + 1;
        if (cursor->range + 1 < json_array_size(page))
            cursor->range++;
        else if (cursor->page + 1 < json_array_size(pages))
            *cursor = (struct id_cursor){.page = cursor->page + 1, .id = cursor->id};
        else
            return 0;
    }
}

json_t *ids_span(const json_t *pages)
{
    json_t *first = json_array_get(json_array_get(json_array_get(pages, 0), 0), 0);
    return first ? json_pack("{sO sO}", "first", first, "last", last_of(last_of(last_of(pages))))
                 : NULL;
}

bool ids_include(const json_t *pages, json_int_t id)
{
    return ids_next(pages, &(struct id_cursor){.id = id - 1}) == id;
}

json_t *ids_as_ranges(const json_t *ids)
{
    json_t *ranges = json_array();
    ARRAY_FOREACH (item, ids)
        json_array_append_new(ranges, json_is_array(item) ? json_incref(item)
                                                          : json_pack("[OO]", item, item));
    return ranges;
}

json_int_t ids_count(const json_t *pages)
{
    json_int_t count = 0;
    ARRAY_FOREACH (page, pages)
        ARRAY_FOREACH (range, page)
            count += json_int_at(range, 1) - json_int_at(range, 0) + 1;
    return count;
}
