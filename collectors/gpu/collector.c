#include "collectors/gpu/collector.h"

#include "collectors/collector.h"
#include "common/os/worker.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A sample that took longer has no one time at which it was taken. */
#define LONGEST_SAMPLE_NS NS_PER_S

struct device {
    struct gpu *gpu;
    struct gpu_identity identity;
    struct gpu_sample samples[3];
    int regular, latest; /* of these; the same unless there has been a cut since */
    struct gpu_reading reading;
};

static void close_device(struct collection *self)
{
    struct device *device = self->held;

    if (!device)
        return;
    for (size_t i = 0; i < COUNT_OF(device->samples); i++)
        gpu_sample_free(device->gpu, &device->samples[i]);
    gpu_close(device->gpu);
    device->gpu = NULL;
}

static void free_device(struct collection *self)
{
    close_device(self);
    free(self->held);
}

static void find_users(struct collection *self, struct device *device)
{
    struct gpu_processes processes;
    struct error unknown;

    if (self->options->finds_jobs && !gpu_list_processes(device->gpu, &processes, &unknown))
        gpu_users_find(&device->reading.stretch.users, &processes, self->os, &self->options->jobs,
                       &self->text);
}

/* Takes the latest sample, and keeps the regular one. */
static int end_stretch(struct collection *self, struct device *device, bool *was_slow,
                       struct error *err)
{
    gpu_counter_set wanted = GPU_ALL_COUNTERS & ~(self->options->gpu_averages ? 0 : GPU_AVERAGES);
    struct gpu_stretch *stretch = &device->reading.stretch;
    struct gpu_sample *before = &device->samples[device->latest];

    do
        device->latest = (device->latest + 1) % (int)COUNT_OF(device->samples);
    while (device->latest == device->regular);

    struct gpu_sample *after = &device->samples[device->latest];
    int rc = gpu_sample_take(device->gpu, wanted, after, err);

    *was_slow = os_now_ns(self->os) - after->monotonic_ns > LONGEST_SAMPLE_NS;
    stretch->to_ns = after->monotonic_ns;
    stretch->from_ns = before->is_taken && !*was_slow ? before->monotonic_ns : stretch->to_ns;
    stretch->users.is_known = false;
    gpu_values_between(device->gpu, before, after, stretch->values);
    if (!rc)
        find_users(self, device);
    return rc;
}

static int take_regular_sample(struct collection *self, struct device *device)
{
    struct gpu_reading *reading = &device->reading;
    struct gpu_sample *before = &device->samples[device->regular];
    bool was_cut = device->latest != device->regular, was_slow;

    device->samples[device->latest].is_taken &= !self->is_baseline;

    int rc = end_stretch(self, device, &was_slow, &self->err);
    struct gpu_sample *after = &device->samples[device->latest];

    before->is_taken &= !self->is_baseline && !was_slow;
    if (was_cut || was_slow)
        gpu_values_between(device->gpu, before, after, reading->values);
    else
        memcpy(reading->values, reading->stretch.values, sizeof reading->values);
    memcpy(reading->totals, after->values, sizeof reading->totals);
    reading->seconds =
        before->is_taken ? ns_to_seconds(after->monotonic_ns - before->monotonic_ns) : (double)NAN;
    after->is_taken &= !was_slow;
    device->regular = device->latest;
    return rc;
}

/* A failure is left for the next regular reading to find. */
static void cut_device(struct collection *self)
{
    struct device *device = self->held;
    struct error unknown;
    bool was_slow;

    if (device && device->gpu && !end_stretch(self, device, &was_slow, &unknown))
        device->samples[device->latest].is_taken &= !was_slow;
}

/* A GPU that fails is opened anew. One that is suspended has not failed. */
static int read_device(struct collection *self)
{
    if (!self->held && !(self->held = calloc(1, sizeof(struct device))))
        return error_no_memory(&self->err);

    struct device *device = self->held;
    int rc = device->gpu ? 0 : gpu_open(self->parent->held, self->index, &device->gpu, &self->err);
    if (!rc) {
        device->identity = *gpu_identity(device->gpu);
        self->identity = &device->identity;
        self->result = &device->reading;
        rc = take_regular_sample(self, device);
    }
    if (rc && rc != -EAGAIN)
        close_device(self);
    return rc;
}

static const struct collector device_collector = {
    "gpu",
    .read = read_device,
    .kind = COLLECTS_GPU,
    .close = free_device,
    .identity_size = sizeof(struct gpu_identity),
    .cut = cut_device,
};

static enum gpu_vendor vendor_of(const struct collector *collector)
{
    return strcmp(collector->name, gpu_vendor_name(GPU_NVIDIA)) ? GPU_AMD : GPU_NVIDIA;
}

static bool has_driver(const struct collector *collector, const struct system_ops *os,
                       bool may_load_library)
{
    return may_load_library ? gpu_driver_is_installed(os, vendor_of(collector))
                            : gpu_driver_is_loaded(os, vendor_of(collector));
}

/* Opening a driver that is open already is cheap, and disturbs nobody. A shorter list is ignored,
 * so that a GPU which has gone shows as lost, and no other takes its number. */
static int count_devices(struct collection *self)
{
    struct gpu_list *list = NULL;

    if (!self->held)
        workers_await_release(self->os); /* a driver starts afresh only once all have let go */

    int rc = gpu_list_open(self->os, vendor_of(self->collector), &list, &self->err);
    if (!rc)
        self->instance_count = MAX(self->instance_count, gpu_list_count(list));
    if (self->held)
        gpu_list_close(list);
    else
        self->held = list;
    return self->held ? 0 : rc;
}

static void close_driver(struct collection *self)
{
    gpu_list_close(self->held);
}

#define DRIVER(name)                                                                               \
    {                                                                                              \
        name, .read = count_devices, .kind = COLLECTS_GPU_DRIVER, .close = close_driver,           \
              .is_installed = has_driver, .instances = &device_collector                           \
    }

const struct collector nvidia_collector = DRIVER("nvidia"), amd_collector = DRIVER("amd");
