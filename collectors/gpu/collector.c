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
    struct gpu_sample before, after;
    struct gpu_reading reading;
};

static void close_device(struct collection *self)
{
    struct device *device = self->held;

    if (!device)
        return;
    gpu_sample_free(device->gpu, &device->before);
    gpu_sample_free(device->gpu, &device->after);
    gpu_close(device->gpu);
    device->gpu = NULL;
}

static void free_device(struct collection *self)
{
    close_device(self);
    free(self->held);
}

static int take_sample(struct collection *self, struct device *device)
{
    gpu_counter_set wanted = GPU_ALL_COUNTERS & ~(self->options->gpu_averages ? 0 : GPU_AVERAGES);
    struct gpu_reading *reading = &device->reading;
    const struct gpu_sample spare = device->before;

    device->before = device->after;
    device->after = spare;

    int rc = gpu_sample_take(device->gpu, wanted, &device->after, &self->err);
    int64_t taken_ns = device->after.monotonic_ns;
    bool was_slow = os_now_ns(self->os) - taken_ns > LONGEST_SAMPLE_NS;

    device->before.is_taken &= !self->is_baseline && !was_slow;
    gpu_values_between(device->gpu, &device->before, &device->after, reading->values);
    memcpy(reading->totals, device->after.values, sizeof reading->totals);
    reading->taken_ns = taken_ns;
    reading->seconds = device->before.is_taken
                           ? ns_to_seconds(taken_ns - device->before.monotonic_ns)
                           : (double)NAN;
    device->after.is_taken &= !was_slow;
    return rc;
}

static void find_users(struct collection *self, struct device *device)
{
    struct gpu_users *users = &device->reading.users;
    struct gpu_processes processes;
    struct error unknown;

    users->is_known = false;
    if (self->options->finds_jobs && !gpu_list_processes(device->gpu, &processes, &unknown))
        gpu_users_find(users, &processes, self->os, &self->options->jobs, &self->text);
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
        rc = take_sample(self, device);
    }
    if (!rc)
        find_users(self, device);
    else if (rc != -EAGAIN)
        close_device(self);
    return rc;
}

static const struct collector device_collector = {
    "gpu",
    .read = read_device,
    .kind = COLLECTS_GPU,
    .close = free_device,
    .identity_size = sizeof(struct gpu_identity),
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
