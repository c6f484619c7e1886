/* A YAML file as a tree of nodes with their line and column, with aliases and merges resolved. */
#pragma once

#include <stdbool.h>

#include "daemon/config/problems.h"

enum node_kind {
    NODE_EMPTY, /* nothing was written, or a mistake that is already reported */
    NODE_NULL,  /* null or ~ */
    NODE_TEXT,
    NODE_LIST,
    NODE_MAP,
};

struct entry {
    const struct node *key; /* NULL in a list. A map's keys are text, and differ */
    const struct node *value;
};

struct node {
    enum node_kind kind;
    struct place place;
    char *text; /* as written, without a NUL; "" for a list or a map */
    struct entry *entries;
    size_t count;

    size_t capacity;
    size_t weight;      /* its size with aliases expanded; 0 while it is still open */
    struct node *older; /* the document lists its nodes, to free them */
};

struct document {
    const struct node *root; /* NULL if the file has no content, or cannot be parsed */
    struct node *newest;
};

void document_parse(struct document *document, const char *text, size_t length,
                    struct problems *errors);
void document_free(struct document *document);
