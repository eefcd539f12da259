/* The file is an array of nodes, which are never freed. It begins with a hash table of clocks. */
#include "likwid/marker/column_clock.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_NODES = 1 << 20, BUCKETS = 4095 };

struct clock_table {
    atomic_uint nodes_used, buckets[BUCKETS];
};

static const size_t node_bytes = sizeof(struct clock_node);
static const size_t table_nodes = sizeof(struct clock_table) / sizeof(struct clock_node);

static void *fail(struct column_clocks *clocks, int code)
{
    trouble_begin(&clocks->keeping,
                  "cannot keep the clocks of regions: %s; where threads share a CPU, a region's "
                  "time may be too short",
                  strerror(code));
    return NULL;
}

/* Opens the file with disk space for these nodes, or a full disk would end the program at its
 * first store. The descriptor is not kept, since the program may close it. */
static int open_with_room(const char *folder, size_t first, size_t count)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/.clocks", folder);

    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return -errno;

    int code = posix_fallocate(fd, (off_t)(first * node_bytes), (off_t)(count * node_bytes));
    if (code)
        close(fd);
    return code ? -code : fd;
}

static struct clock_node *map_nodes(struct column_clocks *clocks)
{
    int fd = clocks->folder ? open_with_room(clocks->folder, 0, table_nodes) : -1;

    if (clocks->folder && fd < 0)
        return fail(clocks, -fd);

    void *nodes = mmap(NULL, MOST_NODES * node_bytes, PROT_READ | PROT_WRITE,
                       fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED, fd, 0);
    int code = errno;
    if (fd >= 0)
        close(fd);
    if (nodes == MAP_FAILED)
        return fail(clocks, code);
    madvise(nodes, MOST_NODES * node_bytes, MADV_NOHUGEPAGE);
    return nodes;
}

static struct clock_table *table_of(const struct column_clocks *clocks)
{
    return (struct clock_table *)clocks->nodes;
}

static struct clock_node *new_node(struct column_clocks *clocks)
{
    size_t position = table_nodes + table_of(clocks)->nodes_used++;

    if (position >= MOST_NODES)
        return fail(clocks, ENOMEM);
    if (clocks->folder) {
        int fd = open_with_room(clocks->folder, position, 1);

        if (fd < 0)
            return fail(clocks, -fd);
        close(fd);
    }
    return &clocks->nodes[position];
}

/* False if the list no longer starts at `first`. */
static bool push(const struct column_clocks *clocks, atomic_uint *list, unsigned first,
                 struct clock_node *node)
{
    node->next = first;
    return atomic_compare_exchange_strong(list, &first, (unsigned)(node - clocks->nodes));
}

static struct clock_node *find_clock(struct column_clocks *clocks, uint64_t key)
{
    atomic_uint *bucket = &table_of(clocks)->buckets[key % BUCKETS];

    for (struct clock_node *fresh = NULL;;) {
        unsigned first = *bucket;

        for (unsigned at = first; at; at = clocks->nodes[at].next)
            if (clocks->nodes[at].key == key)
                return &clocks->nodes[at];
        if (!fresh && !(fresh = new_node(clocks)))
            return NULL;
        fresh->key = key;
        if (push(clocks, bucket, first, fresh))
            return fresh;
    }
}

static struct clock_node *find_seat(struct column_clocks *clocks, struct clock_node *clock)
{
    for (unsigned at = clock->first_seat; at; at = clocks->nodes[at].next)
        if (!atomic_exchange(&clocks->nodes[at].is_taken, true))
            return &clocks->nodes[at];

    struct clock_node *seat = new_node(clocks);
    if (!seat)
        return NULL;
    seat->is_taken = true;
    while (!push(clocks, &clock->first_seat, clock->first_seat, seat))
        continue;
    return seat;
}

struct seat seat_take(struct column_clocks *clocks, uint64_t key)
{
    if (!clocks->nodes)
        clocks->nodes = map_nodes(clocks);

    struct clock_node *clock = clocks->nodes ? find_clock(clocks, key) : NULL;
    struct clock_node *own = clock ? find_seat(clocks, clock) : NULL;
    return (struct seat){ clocks->nodes, clock, own, own ? (unsigned)(own - clocks->nodes) : 0 };
}

void seat_leave(struct seat *seat)
{
    if (seat->own)
        seat->own->is_taken = false;
    seat->own = NULL;
}

void column_clocks_close(struct column_clocks *clocks)
{
    if (clocks->nodes)
        munmap(clocks->nodes, MOST_NODES * node_bytes);
    *clocks = (struct column_clocks){ clocks->folder };
}

void seat_tell_others(const struct seat *seat)
{
    int64_t uncovered = seat->own->ticks;

    for (unsigned at = seat->clock->first_seat; at; at = seat->nodes[at].next)
        seat_lower(&seat->nodes[at], uncovered);
}
