/* The GPUs' series. GPUs are numbered vendor by vendor. */
#include "agent/series/series.h"

#include "collectors/gpu/collector.h"

#include <math.h>
#include <stdio.h>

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

struct family gpu_counter_family(int counter)
{
    const struct gpu_counter_info *row = &gpu_counters[counter];

    return (struct family){ "gpu", row->metric, row->help, row->kind == GPU_TOTAL };
}

void gpu_series_list(void)
{
    family_print(info, "gpu,vendor,model,uuid,device,version");
    family_print(state, "gpu,state");
    family_print(up, "gpu");
    family_print(partitioned, "gpu");
    for (int counter = 0; counter < GPU_COUNTER_COUNT; counter++)
        family_print(gpu_counter_family(counter), "gpu");
    for (size_t i = 0; i < COUNT_OF(traffic); i++)
        family_print(traffic[i].total, "gpu");
    family_print(measured_seconds_family("gpu"), "gpu,metric");
    family_print(driver_state, "vendor,state");
}

size_t gpu_series_most_per_gpu(void)
{
    return 4 + GPU_COUNTER_COUNT + 2 * COUNT_OF(traffic);
}

static void emit_state(struct part_builder *part, struct family family, struct labels labels,
                       const struct task *task)
{
    labels = labels_with(labels, "state", task_state_name(task));
    part_emit(part, family, &labels, 1);
}

static void emit_info(struct part_builder *part, struct labels labels, const struct task *gpu)
{
    const struct gpu_identity *id = gpu->identity;
    const struct label facts[] = { { "vendor", gpu->parent->collector->name },
                                   { "model", id->name },
                                   { "uuid", id->uuid },
                                   { "device", id->pci_address },
                                   { "version", id->driver_version } };

    for (size_t i = 0; i < COUNT_OF(facts); i++)
        if (*facts[i].value)
            labels = labels_with(labels, facts[i].key, facts[i].value);
    part_emit(part, info, &labels, 1);
}

static void emit_gpu(struct part_builder *part, const struct labels *labels, const struct task *gpu,
                     struct running_totals *totals)
{
    const struct gpu_identity *id = gpu->identity;
    const struct gpu_reading *reading = task_result(gpu);

    emit_info(part, *labels, gpu);
    emit_state(part, state, *labels, gpu);
    part_emit(part, up, labels, !task_has_fault(gpu));
    if (reading)
        part_emit(part, partitioned, labels, id->is_partitioned);
    for (int i = 0; reading && i < GPU_COUNTER_COUNT; i++)
        part_emit(part, gpu_counter_family(i), labels,
                  gpu_counters[i].kind == GPU_TOTAL ? reading->totals[i] : reading->values[i]);
    for (size_t i = 0; i < COUNT_OF(traffic); i++) {
        double seconds = reading ? reading->seconds : (double)NAN;
        double bytes = reading ? reading->values[traffic[i].rate] * seconds : (double)NAN;

        part_emit_total(part, traffic[i].total, labels, totals, bytes);
        measured_seconds_emit(part, traffic[i].total, labels, totals, bytes, seconds);
    }
}

void gpu_series_emit(struct part_builder *part, const struct runner *runner,
                     struct running_totals *totals)
{
    char number[16];
    int count = 0;

    RUNNER_FOR_EACH(driver, runner, COLLECTS_GPU_DRIVER)
        if (task_is_present(driver))
            emit_state(part, driver_state,
                       (struct labels){ { { "vendor", driver->collector->name } }, 1 }, driver);
    RUNNER_FOR_EACH(gpu, runner, COLLECTS_GPU) {
        snprintf(number, sizeof number, "%d", count++);
        emit_gpu(part, &(struct labels){ { { "gpu", number } }, 1 }, gpu, totals);
    }
}
