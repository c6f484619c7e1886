/* Builds the tree from libyaml's events, since its own loader has no bound on depth, accepts
 * cycles and duplicate keys, and does not merge.
 *
 * An alias shares its anchor's node, so the tree is small; what is bounded is the size that a
 * walk over it would meet. A syntax error or a passed limit ends the parse. Any other mistake is
 * reported and left out of the tree, so that the rest can still be checked. */
#include "daemon/config/document.h"

#include <jansson.h>
#include <stdint.h>
#include <stdlib.h>

#include "common/limits.h"
#include "daemon/config/syntax.h"

/* A node's weight is its size with aliases expanded: its text, and this much for itself. It is
 * small enough that a file without aliases never reaches LIMIT_CONFIG_EXPANDED_BYTES. */
enum { NODE_WEIGHT = 16 };

struct open_node {
    struct node *node;
    const struct node *key; /* waits for its value */
    size_t weight_before;
};

struct builder {
    struct document *document;
    struct problems *errors;
    struct open_node stack[LIMIT_CONFIG_DEPTH];
    size_t depth;
    size_t weight;
    json_t *anchors; /* name to node */
};

/* jansson's objects serve as hash tables of nodes. */
static void index_put(json_t *index, const char *name, const struct node *node)
{
    json_object_set_new_nocheck(index, name, xcheck(json_integer((json_int_t)(intptr_t)node)));
}

static const struct node *index_get(const json_t *index, const char *name)
{
    return (const struct node *)(intptr_t)json_integer_value(json_object_get(index, name));
}

static struct node *node_new(struct builder *builder, enum node_kind kind,
                             const yaml_event_t *event, const char *text)
{
    struct node *node = xcalloc(1, sizeof *node);

    node->kind = kind;
    node->place = syntax_place(event->start_mark);
    node->text = xstrdup(text);
    node->older = builder->document->newest;
    builder->document->newest = node;
    builder->weight += NODE_WEIGHT + strlen(text);
    return node;
}

static void node_append(struct node *node, struct entry entry)
{
    if (node->count == node->capacity) {
        node->capacity = 2 * node->capacity + 1;
        node->entries = xreallocarray(node->entries, node->capacity, sizeof *node->entries);
    }
    node->entries[node->count++] = entry;
}

/* Gives a finished node to the one around it. */
static void attach(struct builder *builder, const struct node *node)
{
    if (builder->depth == 0) {
        if (node->kind != NODE_EMPTY && builder->document->root)
            problems_add(builder->errors, node->place,
                         "a second YAML document starts here; remove the --- line above it");
        else if (node->kind != NODE_EMPTY)
            builder->document->root = node;
        return;
    }

    struct open_node *parent = &builder->stack[builder->depth - 1];

    if (parent->node->kind == NODE_MAP && !parent->key) {
        parent->key = node;
        return;
    }
    node_append(parent->node, (struct entry){parent->key, node});
    parent->key = NULL;
}

static void apply_properties(struct builder *builder, const struct node *node,
                             const yaml_char_t *anchor, const yaml_char_t *tag)
{
    static const char *const harmless[] = {YAML_STR_TAG,  YAML_INT_TAG, YAML_FLOAT_TAG,
                                           YAML_BOOL_TAG, YAML_SEQ_TAG, YAML_MAP_TAG};

    if (anchor)
        index_put(builder->anchors, (const char *)anchor, node);
    if (!tag)
        return;
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        if (strcmp((const char *)tag, harmless[i]) == 0)
            return;
    /* Ignoring it would turn the shell line `! test -e lock` into its opposite. */
    problems_add(builder->errors, node->place,
                 "YAML tags are not supported; a value that starts with ! needs quotes");
}

static enum node_kind scalar_kind(const yaml_event_t *event)
{
    const char *text = (const char *)event->data.scalar.value;

    if (event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE || event->data.scalar.tag)
        return NODE_TEXT;
    if (strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0)
        return NODE_NULL;
    return *text ? NODE_TEXT : NODE_EMPTY;
}

static void on_scalar(struct builder *builder, const yaml_event_t *event)
{
    const char *text = (const char *)event->data.scalar.value;
    struct node *node = node_new(builder, scalar_kind(event), event, text);

    node->weight = NODE_WEIGHT + strlen(text);
    if (strlen(text) != event->data.scalar.length) {
        problems_add(builder->errors, node->place, "text cannot hold a NUL byte");
        node->kind = NODE_EMPTY;
    }
    syntax_check_scalar(event, builder->errors);
    apply_properties(builder, node, event->data.scalar.anchor, event->data.scalar.tag);
    attach(builder, node);
}

static bool on_alias(struct builder *builder, const yaml_event_t *event)
{
    const char *name = (const char *)event->data.alias.anchor;
    const struct node *node = index_get(builder->anchors, name);
    struct place place = syntax_place(event->start_mark);

    if (!node)
        problems_add(builder->errors, place,
                     "*%.80s has no anchor &%.80s above it; if it is text, it needs quotes", name,
                     name);
    else if (node->weight == 0)
        problems_add(builder->errors, place, "*%.80s is inside its own anchor, which makes a cycle",
                     name);
    if (!node || node->weight == 0)
        node = node_new(builder, NODE_EMPTY, event, "");
    builder->weight += node->weight;
    if (builder->weight > LIMIT_CONFIG_EXPANDED_BYTES) {
        problems_add(builder->errors, place, "aliases expand the file past the limit of %d MiB",
                     LIMIT_CONFIG_EXPANDED_BYTES >> 20);
        return false;
    }
    attach(builder, node);
    return true;
}

static bool on_start(struct builder *builder, const yaml_event_t *event, enum node_kind kind,
                     const yaml_char_t *anchor, const yaml_char_t *tag)
{
    size_t weight_before = builder->weight;
    struct node *node = node_new(builder, kind, event, "");

    if (builder->depth == LIMIT_CONFIG_DEPTH) {
        problems_add(builder->errors, node->place, "nested past the limit of %d levels",
                     LIMIT_CONFIG_DEPTH);
        return false;
    }
    apply_properties(builder, node, anchor, tag);
    builder->stack[builder->depth++] = (struct open_node){node, NULL, weight_before};
    return true;
}

static void merge_map(struct builder *builder, struct node *map, json_t *keys,
                      const struct node *source)
{
    if (source->kind != NODE_MAP) {
        if (source->kind != NODE_EMPTY)
            problems_add(builder->errors, source->place,
                         "<< takes a mapping such as *name, or a list of them");
        return;
    }
    for (size_t i = 0; i < source->count; i++) {
        const struct node *key = source->entries[i].key;

        if (!index_get(keys, key->text)) {
            index_put(keys, key->text, key);
            node_append(map, source->entries[i]);
        }
    }
}

/* Leaves each key once. The map's own keys win over merged ones, and earlier merges over later. */
static void finish_map(struct builder *builder, struct node *map)
{
    json_auto_t *keys = xcheck(json_object());
    const struct node *merge = NULL;
    size_t written = map->count;

    map->count = 0;
    for (size_t i = 0; i < written; i++) {
        struct entry entry = map->entries[i];
        const struct node *first = index_get(keys, entry.key->text);

        if (entry.key->kind != NODE_TEXT && entry.key->kind != NODE_NULL) {
            problems_add(builder->errors, entry.key->place, "a key must be a word");
        } else if (first) {
            problems_add(builder->errors, entry.key->place,
                         "duplicate key \"%.80s\"; the first is on line %zu", first->text,
                         first->place.line);
        } else {
            index_put(keys, entry.key->text, entry.key);
            if (strcmp(entry.key->text, "<<") == 0)
                merge = entry.value;
            else
                map->entries[map->count++] = entry;
        }
    }
    if (merge && merge->kind != NODE_LIST)
        merge_map(builder, map, keys, merge);
    for (size_t i = 0; merge && merge->kind == NODE_LIST && i < merge->count; i++)
        merge_map(builder, map, keys, merge->entries[i].value);
}

static void on_end(struct builder *builder)
{
    if (builder->depth == 0)
        abort(); /* libyaml pairs its events */
    const struct open_node *open = &builder->stack[--builder->depth];

    if (open->node->kind == NODE_MAP)
        finish_map(builder, open->node);
    open->node->weight = builder->weight - open->weight_before;
    attach(builder, open->node);
}

/* False if the parse cannot go on. */
static bool on_event(struct builder *builder, const yaml_event_t *event)
{
    switch (event->type) {
    case YAML_SCALAR_EVENT:
        on_scalar(builder, event);
        return true;
    case YAML_ALIAS_EVENT:
        return on_alias(builder, event);
    case YAML_SEQUENCE_START_EVENT:
        return on_start(builder, event, NODE_LIST, event->data.sequence_start.anchor,
                        event->data.sequence_start.tag);
    case YAML_MAPPING_START_EVENT:
        return on_start(builder, event, NODE_MAP, event->data.mapping_start.anchor,
                        event->data.mapping_start.tag);
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT:
        on_end(builder);
        return true;
    default:
        return true;
    }
}

void document_parse(struct document *document, const char *text, size_t length,
                    struct problems *errors)
{
    json_auto_t *anchors = xcheck(json_object());
    struct builder builder = {.document = document, .errors = errors, .anchors = anchors};
    yaml_parser_t parser;
    yaml_event_t event;
    bool sound = true;

    *document = (struct document){0};
    if (!yaml_parser_initialize(&parser))
        xcheck(NULL);
    yaml_parser_set_input_string(&parser, (const unsigned char *)(length ? text : ""), length);
    for (bool ended = false; sound && !ended;) {
        sound = yaml_parser_parse(&parser, &event);
        if (!sound) {
            syntax_explain(&parser, text, length, errors);
            break;
        }
        ended = event.type == YAML_STREAM_END_EVENT;
        sound = on_event(&builder, &event);
        yaml_event_delete(&event);
    }
    yaml_parser_delete(&parser);
    if (!sound)
        document->root = NULL;
}

void document_free(struct document *document)
{
    for (struct node *node = document->newest, *older; node; node = older) {
        older = node->older;
        free(node->text);
        free(node->entries);
        free(node);
    }
    *document = (struct document){0};
}
