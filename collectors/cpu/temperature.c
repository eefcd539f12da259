#include "collectors/cpu/temperature.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define K10TEMP_FOLDER "/sys/bus/pci/drivers/k10temp"

/* Reads the sensor with that label from a device's only hwmon folder. */
static int read_labelled(const struct system_ops *os, struct arena *arena, const char *device,
                         const char *label, int64_t *millidegrees)
{
    struct names monitors = { 0 }, files = { 0 };
    const char *folder = device ? arena_printf(arena, "%s/hwmon", device) : NULL;
    int rc = folder ? os->list_folder(os, folder, arena, &monitors) : -ENOMEM;

    if (rc || !monitors.count)
        return rc ? rc : -ENOENT;
    folder = arena_printf(arena, "%s/%s", folder, monitors.items[0]);
    rc = folder ? os->list_folder(os, folder, arena, &files) : -ENOMEM;
    for (size_t i = 0; !rc && i < files.count; i++) {
        const char *name = files.items[i], *suffix = strstr(name, "_label");
        char text[64];

        if (suffix && !os_read_text(os, text, sizeof text, "%s/%s", folder, name) &&
            !strcmp(text, label))
            return os_read_number(os, millidegrees, "%s/%.*s_input", folder, (int)(suffix - name),
                                  name);
    }
    return rc ? rc : -ENOENT;
}

/* The driver has a device for each die. */
static int read_intel(const struct system_ops *os, struct arena *arena,
                      const struct cpu_place *place, int64_t *millidegrees)
{
    const char *device =
        arena_printf(arena, "/sys/devices/platform/coretemp.%d", place->index[DOMAIN_DIE]);
    char label[32];

    snprintf(label, sizeof label, "Core %d", place->core_id);
    return read_labelled(os, arena, device, label, millidegrees);
}

/* The sockets' devices come in the order of their PCI addresses. */
static int read_amd(const struct system_ops *os, struct arena *arena, int socket, int sockets,
                    int64_t *millidegrees)
{
    struct names entries = { 0 };
    const char *device = NULL;
    int count = 0, rc = os->list_folder(os, K10TEMP_FOLDER, arena, &entries);

    if (rc)
        return rc;
    names_sort(&entries);
    VECTOR_FOR_EACH(name, &entries)
        if (isdigit((unsigned char)**name) && count++ == socket)
            device = arena_printf(arena, K10TEMP_FOLDER "/%s", *name);
    if (count != sockets) /* Zen 1 has one for each die, which sysfs does not tie to CPUs */
        return -ENOENT;
    /* Tdie exists where Tctl has an offset. */
    rc = read_labelled(os, arena, device, "Tdie", millidegrees);
    return rc == -ENOENT ? read_labelled(os, arena, device, "Tctl", millidegrees) : rc;
}

int temperature_read(const struct system_ops *os, const struct topology *topology, int cpu,
                     int64_t *millidegrees)
{
    struct arena arena = { 0 };

    if (!cpuset_has(&topology->cpus, cpu))
        return -EINVAL;

    const struct cpu_place *place = &topology->places[cpu];
    int rc = read_intel(os, &arena, place, millidegrees);
    if (rc == -ENOENT)
        rc = read_amd(os, &arena, place->index[DOMAIN_SOCKET], topology->count[DOMAIN_SOCKET],
                      millidegrees);
    arena_free(&arena);
    return rc;
}
