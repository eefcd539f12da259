#include "perfctr/likwid/topology.h"

enum { BOX_FRAME = 5 }; /* "| ", " |" and the gap to the next box */

struct drawing {
    const struct topology *topology;
    struct cpu_sequence cpus; /* of one socket */
    int label_width;          /* in a core's box */
    struct buffer label;
    struct buffer *out;
};

/* Labels the box that starts at a CPU, and returns its end. Level 0 is the row of cores. */
static size_t label_box(struct drawing *d, size_t start, int level)
{
    size_t end = topology_sharing_end(d->topology, &d->cpus, start, level);

    d->out->failed |= d->label.failed;
    buffer_truncate(&d->label, 0);
    if (level)
        topology_add_size(d->topology->places[d->cpus.cpus[start]].caches[level - 1].bytes,
                          &d->label);
    else
        cpus_join(d->cpus.cpus + start, end - start, " ", &d->label);
    return end;
}

/* Of a box over the cores of these CPUs, without its frame. */
static int inner_width(const struct drawing *d, size_t start, size_t end)
{
    int cores = 0;

    for (; start < end; start = topology_sharing_end(d->topology, &d->cpus, start, 0))
        cores++;
    return cores * (d->label_width + BOX_FRAME) - BOX_FRAME;
}

static void draw_edge(struct buffer *out, int width, char after)
{
    buffer_add_char(out, '+');
    for (int i = 0; i < width + 2; i++)
        buffer_add_char(out, '-');
    buffer_printf(out, "+%c", after);
}

static void draw_line(struct drawing *d, int level, bool labels)
{
    buffer_add(d->out, "| ");
    for (size_t start = 0, end; start < d->cpus.count; start = end) {
        end = label_box(d, start, level);

        int width = inner_width(d, start, end), indent = (width - (int)d->label.length) / 2;
        if (labels)
            buffer_printf(d->out, "| %*s%-*s | ", indent, "", width - indent,
                          buffer_text(&d->label));
        else
            draw_edge(d->out, width, ' ');
    }
    buffer_add(d->out, "|\n");
}

static void draw_socket(struct drawing *d)
{
    const struct cache *caches = d->topology->places[d->cpus.cpus[0]].caches;

    for (int level = 0; level <= CACHE_LEVELS; level++)
        for (size_t start = 0; start < d->cpus.count;) {
            start = label_box(d, start, level);
            if ((int)d->label.length > d->label_width)
                d->label_width = (int)d->label.length;
        }

    int width = inner_width(d, 0, d->cpus.count) + BOX_FRAME - 1;
    draw_edge(d->out, width, '\n');
    for (int level = 0; level <= CACHE_LEVELS; level++)
        for (int line = 0; line < 3 && (!level || caches[level - 1].bytes); line++)
            draw_line(d, level, line == 1);
    draw_edge(d->out, width, '\n');
}

void topology_draw(const struct topology *topology, struct buffer *out)
{
    struct drawing d = { topology, .out = out };

    buffer_add(out, "\n\n" STAR_RULE "Graphical Topology\n" STAR_RULE);
    for (int socket = 0; socket < topology->count[DOMAIN_SOCKET]; socket++) {
        buffer_printf(out, "Socket %d:\n", socket);
        topology_list(topology, 'S', socket, &d.cpus);
        if (d.cpus.count)
            draw_socket(&d);
    }
    buffer_free(&d.label);
}
