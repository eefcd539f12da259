/* A hash table from strings to pointers, in an arena. A zeroed map is empty. */
#pragma once

#include "common/arena.h"

struct map {
    struct map_entry *entries;
    size_t count, capacity;
};

void *map_get(const struct map *map, const char *key);
/* Borrows the key, and replaces an earlier value. Returns false when memory runs out. */
bool map_put(struct map *map, struct arena *arena, const char *key, void *value);
/* The key's value. A new key is copied, and gets a copy of `initial`. NULL when memory runs out. */
void *map_get_or_add(struct map *map, struct arena *arena, const char *key, const void *initial,
                     size_t size);
