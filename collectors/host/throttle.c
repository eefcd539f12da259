/* Thermal throttling of Intel's CPUs. Each CPU shows the counts of its core and of its package, so
 * one CPU stands for each. Reading them interrupts no CPU. */
#include "collectors/collector.h"

#include "common/text.h"

#include <math.h>

#define CPUS "/sys/devices/system/cpu"
#define COUNTS CPUS "/cpu%d/thermal_throttle"

enum { PACKAGE_EVENTS, PACKAGE_SECONDS, CORE_EVENTS };

static const struct collector_metric metrics[] = {
    { { "throttle", "package_events_total", "Times that the socket slowed down for its heat.",
        true },
      { "socket" } },
    { { "throttle", "package_seconds_total", "How long those lasted, counted when each ends.",
        true },
      { "socket" } },
    { { "throttle", "core_events_total",
        "Times that one of the socket's cores did so. Updated once a minute.", true },
      { "socket" } },
};

struct package {
    const char *socket;
    int cpu;
    double core_events;
};

typedef VECTOR(struct package) package_list;

static int parse_cpus(int rc, char *text, struct cpuset *cpus)
{
    return rc ? rc : cpuset_parse(cpus, text_trim(text)) ? 0 : -EINVAL;
}

static int read_siblings(struct collection *self, int cpu, const char *kind, struct cpuset *cpus)
{
    char *text;
    int rc = collection_read(self, &text, CPUS "/cpu%d/topology/%s_siblings_list", cpu, kind);

    return parse_cpus(rc, text, cpus);
}

/* Takes the package's CPUs out of `left`. Its cores are too many to read in each rotation. */
static int count_core_events(struct collection *self, struct package *package, struct cpuset *left)
{
    struct cpuset cpus, threads;
    double events;
    int rc = read_siblings(self, package->cpu, "core", &cpus);

    if (rc)
        return rc;
    cpuset_intersect(&cpus, left);
    cpuset_subtract(left, &cpus);
    CPUSET_FOR_EACH(cpu, &cpus) {
        rc = collection_number(self, &events, COUNTS "/core_throttle_count", cpu);
        if (!rc)
            rc = read_siblings(self, cpu, "thread", &threads);
        if (rc)
            return rc;
        cpuset_subtract(&cpus, &threads);
        package->core_events += events;
    }
    return 0;
}

/* Sockets are numbered as in the topology: in the order of their first CPUs. */
static int find_packages(struct collection *self)
{
    package_list *packages = self->state = ARENA_NEW(&self->arena, package_list);
    struct cpuset left;
    char *text;
    int rc = collection_read(self, &text, CPUS "/online");

    rc = packages ? parse_cpus(rc, text, &left) : -ENOMEM;
    if (rc)
        return rc;
    CPUSET_FOR_EACH(cpu, &left) {
        struct package package = { arena_printf(&self->arena, "%zu", packages->count), cpu };

        rc = count_core_events(self, &package, &left);
        if (rc)
            return rc;
        if (!package.socket || !VECTOR_ADD(&self->arena, packages, package))
            return -ENOMEM;
    }
    return 0;
}

/* A core that goes offline takes its count along, which a database would take for a restart. */
static double highest_core_events(struct collection *self, const struct package *package)
{
    size_t socket = (size_t)(package - ((const package_list *)self->state)->items);

    if (socket >= COLLECTION_MAX_KEPT)
        return package->core_events;
    return self->kept[socket] = fmax(self->kept[socket], package->core_events);
}

static int read_packages(struct collection *self)
{
    const package_list *packages = self->state;

    VECTOR_FOR_EACH(package, packages) {
        const char *const *labels = LABELS(package->socket);
        double events, ms;
        int rc = collection_number(self, &events, COUNTS "/package_throttle_count", package->cpu);

        if (rc)
            return rc;
        /* Older kernels have no time. */
        collection_number(self, &ms, COUNTS "/package_throttle_total_time_ms", package->cpu);
        collection_emit(self, PACKAGE_EVENTS, labels, events);
        collection_emit(self, PACKAGE_SECONDS, labels, ms / 1e3);
        collection_emit(self, CORE_EVENTS, labels, highest_core_events(self, package));
    }
    return 0;
}

const struct collector throttle_collector = { "throttle", metrics, COUNT_OF(metrics),
                                              .discover = find_packages, .read = read_packages };
