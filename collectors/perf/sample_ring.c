#include "collectors/perf/sample_ring.h"

#include <errno.h>
#include <string.h>

/* The ring belongs to an event that never counts, so that it outlives those that write to it. */
int sample_ring_open(struct sample_ring *ring, const struct system_ops *os, int cpu, size_t bytes)
{
    const struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = true,
    };
    int fd = os->perf_open(os, &attr, -1, cpu, -1);

    if (fd < 0)
        return fd;
    *ring = (struct sample_ring){ os->perf_map(os, fd, bytes), bytes, fd };
    if (ring->page)
        return 0;
    os->perf_close(os, fd);
    return -ENOMEM;
}

void sample_ring_close(struct sample_ring *ring, const struct system_ops *os)
{
    if (!ring->page)
        return;
    os->perf_unmap(os, ring->page, ring->bytes);
    os->perf_close(os, ring->fd);
    ring->page = NULL;
}

/* Records are made of whole words, and may wrap at any of them. */
static const void *word_at(const struct perf_event_mmap_page *page, uint64_t position)
{
    return (const char *)page + page->data_offset + (position & (page->data_size - 1));
}

/* The kernel reports lost records only before the next one that fits, which may be too late. It
 * drops none while the largest still fits. */
bool sample_ring_drain(struct sample_ring *ring, sample_visitor *visit, void *context)
{
    struct perf_event_mmap_page *page = ring->page;
    uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE), tail = page->data_tail;
    uint64_t words[MAX_SAMPLE_WORDS];
    struct perf_event_header header;
    bool is_whole = head - tail + sizeof header + sizeof words < page->data_size;

    for (; tail < head; tail += header.size) {
        memcpy(&header, word_at(page, tail), sizeof header);

        size_t count = header.size / sizeof *words - 1;
        if (header.type == PERF_RECORD_LOST || count > MAX_SAMPLE_WORDS) {
            is_whole = false;
            break;
        }
        for (size_t i = 0; i < count; i++)
            memcpy(&words[i], word_at(page, tail + (i + 1) * sizeof *words), sizeof *words);
        if (header.type == PERF_RECORD_SAMPLE)
            visit(context, words, count);
    }
    __atomic_store_n(&page->data_tail, head, __ATOMIC_RELEASE);
    return is_whole;
}
