/* The GPUs' series. They are an annex, whose layout is made anew when a GPU comes or goes. */
#include "agent/series/series.h"

#include <math.h>
#include <string.h>

static const struct family info = { "gpu", "info", "Always 1. The labels identify the GPU." };
static const struct family state = { "gpu", "state", "1 for the state that the GPU is in." };
static const struct family up = { "gpu", "up",
                                  "0 while the GPU is late, lost, denied or failed, else 1." };
static const struct family partitioned = {
    "gpu", "partitioned", "1 if the GPU is split, as by MIG. Its series are those of the whole."
};
static const struct family driver_state = { "gpu_driver", "state",
                                            "1 for the state that the vendor's driver is in." };

/* The driver gives these only as rates. */
static const struct {
    enum gpu_counter rate;
    struct family total;
} traffic[] = {
    { GPU_MEMORY_RATE, { "gpu", "memory_bytes_total", "Traffic of the GPU's memory.", true } },
    { GPU_PCIE_RECEIVE_RATE,
      { "gpu", "pcie_receive_bytes_total", "PCIe traffic to the GPU.", true } },
    { GPU_PCIE_TRANSMIT_RATE,
      { "gpu", "pcie_transmit_bytes_total", "PCIe traffic from the GPU.", true } },
    { GPU_NVLINK_RECEIVE_RATE,
      { "gpu", "nvlink_receive_bytes_total", "NVLink traffic to the GPU.", true } },
    { GPU_NVLINK_TRANSMIT_RATE,
      { "gpu", "nvlink_transmit_bytes_total", "NVLink traffic from the GPU.", true } },
};

struct gpu_entry {
    struct gpu_identity identity; /* that the labels were made from */
    int info, up, partitioned, states[GPU_STATE_COUNT], counters[GPU_COUNTER_COUNT];
    struct running_total bytes[COUNT_OF(traffic)], seconds[COUNT_OF(traffic)];
};

struct gpu_series {
    const struct config *config;
    struct totals *totals;

    struct layout *layout;     /* NULL: not made yet */
    struct gpu_entry *entries; /* by GPU, in the layout's arena */
    size_t count;
    int driver_states[GPU_VENDOR_COUNT][GPU_STATE_COUNT];
    struct snapshot_pool pool;
};

static struct family counter_family(int counter)
{
    const struct gpu_counter_info *row = &gpu_counters[counter];

    return (struct family){ "gpu", row->metric, row->help, row->kind == GPU_TOTAL };
}

void gpu_series_list(void)
{
    const struct family seconds = measured_seconds_family("gpu");

    family_print(&info, "gpu,vendor,model,uuid,device,version");
    family_print(&state, "gpu,state");
    family_print(&up, "gpu");
    family_print(&partitioned, "gpu");
    for (int counter = 0; counter < GPU_COUNTER_COUNT; counter++) {
        const struct family family = counter_family(counter);

        family_print(&family, "gpu");
    }
    for (size_t i = 0; i < COUNT_OF(traffic); i++)
        family_print(&traffic[i].total, "gpu");
    family_print(&seconds, "gpu,metric");
    family_print(&driver_state, "vendor,state");
}

size_t gpu_series_most_per_gpu(void)
{
    return 4 + GPU_COUNTER_COUNT + 2 * COUNT_OF(traffic);
}

struct gpu_series *gpu_series_declare(struct series_builder *b)
{
    struct gpu_series *series = builder_array(b, 1, sizeof *series);

    if (series)
        *series = (struct gpu_series){ b->config, b->totals };
    return series;
}

void gpu_series_close(struct gpu_series *series)
{
    if (!series)
        return;
    snapshot_pool_free(&series->pool);
    layout_release(series->layout);
    series->layout = NULL;
}

static void declare_states(struct series_builder *b, struct family family, struct labels labels,
                           int series[GPU_STATE_COUNT])
{
    for (enum gpu_state each = 0; each < GPU_STATE_COUNT; each++) {
        const struct labels in_state = labels_with(labels, "state", gpu_state_name(each));

        series[each] = builder_add(b, family, &in_state);
    }
}

static int declare_info(struct series_builder *b, struct labels labels,
                        const struct gpu_identity *id)
{
    const struct label facts[] = { { "vendor", gpu_vendor_name(id->vendor) },
                                   { "model", id->name },
                                   { "uuid", id->uuid },
                                   { "device", id->pci_address },
                                   { "version", id->driver_version } };

    for (size_t i = 0; i < COUNT_OF(facts); i++)
        if (*facts[i].value)
            labels = labels_with(labels, facts[i].key, facts[i].value);
    return builder_add(b, info, &labels);
}

static void declare_gpu(struct series_builder *b, struct gpu_entry *entry, int index)
{
    const struct labels labels = { { { "gpu", builder_number(b, index) } }, 1 };

    entry->info = declare_info(b, labels, &entry->identity);
    declare_states(b, state, labels, entry->states);
    entry->up = builder_add(b, up, &labels);
    entry->partitioned = builder_add(b, partitioned, &labels);
    for (int counter = 0; counter < GPU_COUNTER_COUNT; counter++)
        entry->counters[counter] = builder_add(b, counter_family(counter), &labels);
    for (size_t i = 0; i < COUNT_OF(traffic); i++) {
        const struct labels of_total = labels_with(labels, "metric", traffic[i].total.name);

        entry->bytes[i] = builder_add_total(b, traffic[i].total, &labels);
        entry->seconds[i] = builder_add_total(b, measured_seconds_family("gpu"), &of_total);
    }
}

/* After a failure there is no layout, and the next rotation tries again. */
static void make_layout(struct gpu_series *series, const struct window *window)
{
    const struct config *config = series->config;

    gpu_series_close(series);
    if (!(series->layout = layout_new(config->labels.items, config->labels.count)))
        return;

    struct series_builder b = { window->cpu_counters, config, &series->layout->arena,
                                series->layout, series->totals };
    for (enum gpu_vendor vendor = 0; vendor < GPU_VENDOR_COUNT; vendor++)
        declare_states(&b, driver_state,
                       (struct labels){ { { "vendor", gpu_vendor_name(vendor) } }, 1 },
                       series->driver_states[vendor]);
    series->count = gpus_count(window->gpus);
    series->entries = builder_array(&b, series->count + 1, sizeof *series->entries);
    for (size_t i = 0; !b.failed && i < series->count; i++) {
        series->entries[i].identity = gpus_watch(window->gpus, i)->reading.identity;
        declare_gpu(&b, &series->entries[i], (int)i);
    }
    if (b.failed)
        gpu_series_close(series);
}

static bool have_same_labels(const struct gpu_identity *a, const struct gpu_identity *b)
{
    return a->vendor == b->vendor && !strcmp(a->name, b->name) && !strcmp(a->uuid, b->uuid) &&
           !strcmp(a->pci_address, b->pci_address) && !strcmp(a->driver_version, b->driver_version);
}

static bool layout_fits(const struct gpu_series *series, const struct gpus *gpus)
{
    bool fits = series->layout && series->count == gpus_count(gpus);

    for (size_t i = 0; fits && i < series->count; i++)
        fits =
            have_same_labels(&series->entries[i].identity, &gpus_watch(gpus, i)->reading.identity);
    return fits;
}

static void fill_gpu(const struct gpu_entry *entry, const struct gpu_watch *watch,
                     struct snapshot *annex)
{
    const struct gpu_reading *reading = &watch->reading;
    const bool is_read = watch->health.state == GPU_MEASURING;

    annex->values[entry->info] = 1;
    annex->values[entry->up] = !gpu_state_is_fault(watch->health.state);
    annex->values[entry->states[watch->health.state]] = 1;
    for (size_t i = 0; i < COUNT_OF(traffic); i++) {
        double bytes = is_read ? reading->values[traffic[i].rate] * reading->seconds : (double)NAN;

        total_add(&entry->bytes[i], bytes, annex);
        total_add(&entry->seconds[i], isnan(bytes) ? bytes : reading->seconds, annex);
    }
    if (!is_read)
        return;
    annex->values[entry->partitioned] = reading->identity.is_partitioned;
    for (int counter = 0; counter < GPU_COUNTER_COUNT; counter++)
        annex->values[entry->counters[counter]] = gpu_counters[counter].kind == GPU_TOTAL
                                                      ? reading->totals[counter]
                                                      : reading->values[counter];
}

static bool has_any_driver(const struct gpus *gpus)
{
    bool any = false;

    for (enum gpu_vendor vendor = 0; vendor < GPU_VENDOR_COUNT; vendor++)
        any |= gpus->drivers[vendor].is_present;
    return any;
}

void gpu_series_fill(struct gpu_series *series, const struct window *window,
                     struct snapshot *snapshot)
{
    const struct gpus *gpus = window->gpus;

    if (!has_any_driver(gpus)) {
        gpu_series_close(series);
        return;
    }
    if (!layout_fits(series, gpus))
        make_layout(series, window);

    struct snapshot *annex =
        series->layout ? snapshot_pool_take(&series->pool, series->layout) : NULL;
    if (!annex)
        return;
    for (size_t i = 0; i < annex->layout->series.count; i++)
        annex->values[i] = NAN;
    for (enum gpu_vendor vendor = 0; vendor < GPU_VENDOR_COUNT; vendor++)
        if (gpus->drivers[vendor].is_present)
            annex->values[series->driver_states[vendor][gpus->drivers[vendor].health.state]] = 1;
    for (size_t i = 0; i < series->count; i++)
        fill_gpu(&series->entries[i], gpus_watch(gpus, i), annex);
    snapshot_attach(snapshot, ANNEX_GPUS, annex);
}
