/* A YAML file as a tree of texts that know their places. The tree has no aliases, tags or
 * duplicate keys, and is bounded in size and depth. */
#pragma once

#include "common/arena.h"
#include "common/error.h"

enum { DOCUMENT_MAX_BYTES = 256 * 1024, DOCUMENT_MAX_NODES = 4096, DOCUMENT_MAX_DEPTH = 16 };

enum node_kind { NODE_EMPTY, NODE_TEXT, NODE_LIST, NODE_MAPPING };

struct node {
    enum node_kind kind;
    const char *origin; /* "FILE:LINE" or a flag */
    const char *key;    /* in its mapping; an item has that of its list; else NULL */
    const char *text;   /* never NULL */
    VECTOR(struct node) children;
};

/* The tree lives in the arena. A file without a document gives an empty root. */
int document_parse(struct node *root, struct arena *arena, const char *name, const char *bytes,
                   size_t length, struct error *err);
/* Replaces an error's remedy if a no-break space stands where YAML wants a blank. It cannot be
 * seen, and its symptom may be any error, some lines further on. */
void document_check_blanks(const char *bytes, size_t length, struct error *err);

/* NULL if the mapping lacks the key. */
const struct node *node_member(const struct node *mapping, const char *key);
/* Puts the node's place and key before an error that is set, and returns its -code. */
int node_blame(const struct node *node, struct error *err);
#define node_error(node, err, ...) (error_record(err, EINVAL, __VA_ARGS__), node_blame(node, err))
