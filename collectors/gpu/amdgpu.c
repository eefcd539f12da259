/* AMD's GPUs, from the files of the amdgpu driver and of its compute part, KFD. */
#include "collectors/gpu/backend.h"

#include "common/text.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DRIVER "/sys/bus/pci/drivers/amdgpu"
#define KFD "/sys/class/kfd/kfd"

enum { PROPERTIES_BYTES = 8192, WORD_BYTES = 64, PATH_BYTES = 512, PARTITION_LIMIT = 8 };

/* Of two files for one counter, the first that has a value counts. */
static const struct {
    enum gpu_counter counter;
    bool is_in_hwmon;
    const char *file;
    double per_unit;
} sources[] = {
    { GPU_UTILIZATION, false, "gpu_busy_percent", 100 },
    { GPU_MEMORY_UTILIZATION, false, "mem_busy_percent", 100 },
    { GPU_MEMORY_USED, false, "mem_info_vram_used", 1 },
    { GPU_MEMORY_SIZE, false, "mem_info_vram_total", 1 },
    { GPU_POWER, true, "power1_average", 1e6 },
    { GPU_POWER, true, "power1_input", 1e6 },
    { GPU_POWER_LIMIT, true, "power1_cap", 1e6 },
    { GPU_CLOCK, true, "freq1_input", 1 },
    { GPU_MEMORY_CLOCK, true, "freq2_input", 1 },
    { GPU_TEMPERATURE, true, "temp1_input", 1e3 }, /* the edge */
    { GPU_TEMPERATURE, true, "temp2_input", 1e3 }, /* the junction */
};

struct amdgpu {
    struct arena arena;
    struct names addresses;
};

struct amdgpu_device {
    char folder[64], hwmon[128];
    uint64_t kfd_ids[PARTITION_LIMIT]; /* KFD knows each partition as a GPU */
    size_t kfd_id_count;
};

static struct amdgpu_device *device_of(struct gpu *gpu)
{
    return (struct amdgpu_device *)gpu->device;
}

static int read_number(struct gpu *gpu, const char *folder, const char *file, double *number)
{
    char text[WORD_BYTES], *end;
    int rc = os_read_text(gpu->os, text, sizeof text, "%s/%s", folder, file);

    if (rc)
        return rc;
    *number = (double)strtoll(text, &end, 10);
    return end == text || *end ? -EBADMSG : 0;
}

static bool parse_address(const char *name, uint64_t *domain, uint64_t *location)
{
    char *end;

    *domain = strtoul(name, &end, 16);
    if (*end != ':' || strlen(name) > 16)
        return false;
    *location = strtoul(end + 1, &end, 16) << 8;
    if (*end != ':')
        return false;
    *location |= strtoul(end + 1, &end, 16) << 3;
    if (*end != '.')
        return false;
    *location |= strtoul(end + 1, &end, 16);
    return !*end;
}

static int compare_addresses(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static int open_driver(const struct system_ops *os, void **driver, struct error *err)
{
    struct amdgpu *amd = *driver = calloc(1, sizeof *amd);
    struct names entries = { 0 };
    uint64_t domain, location;

    if (!amd)
        return error_no_memory(err);

    int rc = os->list_folder(os, DRIVER, &amd->arena, &entries);
    if (rc == -ENOENT)
        return 0;
    if (rc)
        return error_set(err, -rc, "cannot list " DRIVER ": %s", strerror(-rc));
    VECTOR_FOR_EACH(name, &entries)
        if (parse_address(*name, &domain, &location) &&
            !VECTOR_ADD(&amd->arena, &amd->addresses, *name))
            return error_no_memory(err);
    if (amd->addresses.count)
        qsort(amd->addresses.items, amd->addresses.count, sizeof(char *), compare_addresses);
    return (int)amd->addresses.count;
}

static void close_driver(void *driver)
{
    struct amdgpu *amd = driver;

    arena_free(&amd->arena);
    free(amd);
}

/* N of the device's folder PARENT/PREFIXN, or -1. */
static int find_number(struct gpu *gpu, const char *parent, const char *prefix)
{
    struct arena scratch = { 0 };
    struct names entries = { 0 };
    char path[PATH_BYTES];
    int found = -1;

    snprintf(path, sizeof path, "%s/%s", device_of(gpu)->folder, parent);
    gpu->os->list_folder(gpu->os, path, &scratch, &entries);
    VECTOR_FOR_EACH(name, &entries) {
        const char *digits = text_after(*name, prefix);
        uint64_t number;

        if (digits && text_to_u64(digits, 10, &number) && number <= INT_MAX)
            found = (int)number;
    }
    arena_free(&scratch);
    return found;
}

static void find_hwmon(struct gpu *gpu)
{
    struct amdgpu_device *device = device_of(gpu);

    snprintf(device->hwmon, sizeof device->hwmon, "%s/hwmon/hwmon%d", device->folder,
             find_number(gpu, "hwmon", "hwmon"));
}

/* In lines of a name and a number. */
static bool find_property(const char *text, const char *name, uint64_t *value)
{
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += *line == '\n';

        const char *rest = text_after(line, name);

        if (rest && *rest == ' ') {
            *value = strtoull(rest, NULL, 10);
            return true;
        }
    }
    return false;
}

/* A partition's number is added to its GPU's location, where the PCI function would be. */
static void note_kfd_node(void *context, const char *name, uint64_t inode)
{
    struct gpu *gpu = context;
    struct amdgpu_device *device = device_of(gpu);
    uint64_t domain, location, its_domain = 0, its_location, id;
    char text[PROPERTIES_BYTES];

    (void)inode;
    if (!parse_address(gpu->identity.pci_address, &domain, &location) ||
        os_read_text(gpu->os, text, sizeof text, KFD "/topology/nodes/%s/properties", name) ||
        !find_property(text, "location_id", &its_location))
        return;
    find_property(text, "domain", &its_domain);
    if (its_domain == domain && its_location >> 3 == location >> 3 &&
        !os_read_text(gpu->os, text, sizeof text, KFD "/topology/nodes/%s/gpu_id", name) &&
        text_to_u64(text, 10, &id) && id && device->kfd_id_count < PARTITION_LIMIT)
        device->kfd_ids[device->kfd_id_count++] = id;
}

/* The MI250 and MI250X, by libdrm's amdgpu.ids. */
static bool has_two_dies(struct gpu *gpu, const char *address)
{
    char text[WORD_BYTES];

    return !os_read_text(gpu->os, text, sizeof text, DRIVER "/%s/device", address) &&
           (!strcmp(text, "0x7408") || !strcmp(text, "0x740c"));
}

/* No file names a die's module, but its dies are neighbours on the bus. If one die of the node is
 * missing, nobody can say whose. */
static int find_other_half(struct gpu *gpu, const struct names *addresses, size_t index)
{
    size_t before = 0, all = 0;

    for (size_t i = 0; i < addresses->count; i++) {
        all += has_two_dies(gpu, addresses->items[i]);
        if (i < index)
            before = all;
    }
    return all % 2 ? 0 : before % 2 ? -1 : 1;
}

/* None of these files wakes the GPU. */
static int open_gpu(struct gpu *gpu, int index, struct error *err)
{
    const struct amdgpu *amd = gpu->driver;
    struct amdgpu_device *device = device_of(gpu);
    struct gpu_identity *id = &gpu->identity;
    char text[sizeof id->name];

    snprintf(id->pci_address, sizeof id->pci_address, "%s", amd->addresses.items[index]);
    snprintf(device->folder, sizeof device->folder, DRIVER "/%s", id->pci_address);

    int rc = os_read_text(gpu->os, text, sizeof text, "%s/device", device->folder);
    if (rc)
        return error_set(err, rc == -ENOENT ? ENODEV : -rc, "cannot read %s/device: %s",
                         device->folder, strerror(-rc));
    snprintf(id->name, sizeof id->name, "AMD GPU %.80s", text);
    if (!os_read_text(gpu->os, text, sizeof text, "%s/product_name", device->folder) && *text)
        snprintf(id->name, sizeof id->name, "%s", text);
    if (!os_read_text(gpu->os, text, sizeof text, "%s/unique_id", device->folder) && *text)
        snprintf(id->uuid, sizeof id->uuid, "GPU-%.80s", text);
    os_read_text(gpu->os, id->driver_version, sizeof id->driver_version,
                 "/sys/module/amdgpu/version");
    if ((id->is_half = has_two_dies(gpu, id->pci_address)))
        id->other_half = find_other_half(gpu, &amd->addresses, (size_t)index);
    id->minor = find_number(gpu, "drm", "renderD");
    find_hwmon(gpu);
    gpu->os->visit_subfolders(gpu->os, KFD "/topology/nodes", note_kfd_node, gpu);
    id->is_partitioned = device->kfd_id_count > 1;
    return 0;
}

/* Many kernels resume a suspended GPU to read a sensor. */
static int check_awake(struct gpu *gpu, struct error *err)
{
    const char *folder = device_of(gpu)->folder;
    char text[WORD_BYTES];
    int rc = os_read_text(gpu->os, text, sizeof text, "%s/power/runtime_status", folder);

    if (!rc && text_after(text, "suspend"))
        return error_set(err, EAGAIN, "the GPU is suspended to save power");
    if (rc == -ENOENT && os_read_text(gpu->os, text, sizeof text, "%s/device", folder) == -ENOENT)
        return error_set(err, ENODEV, "%s is gone", folder);
    if (rc && rc != -ENOENT)
        return error_set(err, EIO, "cannot read %s/power/runtime_status: %s", folder,
                         strerror(-rc));
    return 0;
}

/* A module's second die has a limit of 0, and on older kernels a power of 0 (aldebaran_ppt.c). */
static bool is_placeholder(enum gpu_counter counter, double number)
{
    return (counter == GPU_POWER || counter == GPU_POWER_LIMIT) && number == 0;
}

static int take(struct gpu *gpu, gpu_counter_set wanted, struct gpu_sample *sample,
                struct error *err)
{
    struct amdgpu_device *device = device_of(gpu);
    bool has_any = false, has_hwmon = false;
    int failure = 0, rc = check_awake(gpu, err);

    if (rc)
        return rc;
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        double *value = &sample->values[sources[i].counter], number;

        if (!(wanted & GPU_COUNTER_BIT(sources[i].counter)) || !isnan(*value))
            continue;
        rc = read_number(gpu, sources[i].is_in_hwmon ? device->hwmon : device->folder,
                         sources[i].file, &number);
        has_hwmon |= sources[i].is_in_hwmon && rc != -ENOENT;
        has_any |= !rc;
        if (!rc)
            *value = is_placeholder(sources[i].counter, number) ? (double)NAN
                                                                : number / sources[i].per_unit;
        else if (rc != -ENOENT && rc != -EOPNOTSUPP && rc != -EINVAL)
            failure = -rc;
    }
    if (!has_hwmon) /* a driver that is bound anew gets another number */
        find_hwmon(gpu);
    if (failure && !has_any)
        return error_set(err, EIO, "cannot read the files in %s: %s", device->folder,
                         strerror(failure));
    return 0;
}

/* Each process of KFD has a file for every GPU that it may use. It uses those where it has memory.
 */
static int add_process(struct gpu *gpu, const char *name, struct gpu_processes *out,
                       struct error *err)
{
    const struct amdgpu_device *device = device_of(gpu);
    uint64_t pid;
    int64_t bytes;
    int rc = 0;

    if (!text_to_u64(name, 10, &pid) || pid > INT_MAX)
        return 0;
    for (size_t i = 0; !rc && i < device->kfd_id_count; i++)
        if (!os_read_number(gpu->os, &bytes, KFD "/proc/%s/vram_%llu", name,
                            (unsigned long long)device->kfd_ids[i]) &&
            bytes > 0)
            rc = gpu_processes_add(out, (struct gpu_process){ (pid_t)pid, (double)bytes }, err);
    return rc;
}

static int list_processes(struct gpu *gpu, struct gpu_processes *out, struct error *err)
{
    struct arena scratch = { 0 };
    struct names pids = { 0 };

    if (!device_of(gpu)->kfd_id_count) /* it may have been unreadable when the GPU was opened */
        gpu->os->visit_subfolders(gpu->os, KFD "/topology/nodes", note_kfd_node, gpu);
    if (!device_of(gpu)->kfd_id_count)
        return error_set(err, ENOTSUP, KFD "/topology does not show the GPU");

    int rc = gpu->os->list_folder(gpu->os, KFD "/proc", &scratch, &pids);
    if (rc)
        error_record(err, -rc, "cannot list " KFD "/proc: %s", strerror(-rc));
    for (size_t i = 0; !rc && i < pids.count; i++)
        rc = add_process(gpu, pids.items[i], out, err);
    arena_free(&scratch);
    return rc;
}

const struct gpu_backend amdgpu_backend = {
    .name = "amd",
    .kernel_driver = DRIVER,
    .device_size = sizeof(struct amdgpu_device),
    .open = open_driver,
    .close = close_driver,
    .open_gpu = open_gpu,
    .take = take,
    .list_processes = list_processes,
};
