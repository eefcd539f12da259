/* Temperatures from the hwmon drivers, as far as reading them disturbs nothing. */
#include "collectors/collector.h"

#include "common/text.h"

#include <math.h>
#include <string.h>

#define FOLDER "/sys/class/hwmon"

static const struct collector_metric metrics[] = {
    { { "hwmon", "temperature_celsius", "What the sensor reads." },
      { "chip", "device", "sensor" } },
};

struct sensor {
    const char *file, *label;
};

struct chip {
    const char *folder, *name, *device;
    VECTOR(struct sensor) sensors;
};

typedef VECTOR(struct chip) chip_list;

/* A drive's sensor is a command to the drive, which keeps it from resting. A GPU's may wake it, and
 * GPUs have series of their own. */
static bool is_harmless(const char *chip)
{
    return !text_has_word(" drivetemp nvme amdgpu radeon nouveau ", chip);
}

/* Keeps a file's text. If there is no such file, `kept` stays as it is. */
static int keep_text(struct collection *self, const char **kept, const char *folder,
                     const char *file, const char *suffix)
{
    char *text;
    int rc = collection_read(self, &text, FOLDER "/%s/%s%s", folder, file, suffix);

    if (rc)
        return rc == -ENOENT ? 0 : rc;
    *kept = arena_copy(&self->arena, text_trim(text));
    return *kept ? 0 : -ENOMEM;
}

/* The number of the folder may change with each boot, so a PCI address or a name is better. */
static int name_device(struct collection *self, const chip_list *chips, struct chip *chip)
{
    char *text, *line;
    const char *name = NULL;
    int rc = collection_read(self, &text, FOLDER "/%s/device/uevent", chip->folder);

    while (!rc && !name && (line = host_next_line(&text)))
        name = text_after(line, "PCI_SLOT_NAME=") ? text_after(line, "PCI_SLOT_NAME=")
                                                  : text_after(line, "DEVNAME=");
    VECTOR_FOR_EACH(other, chips)
        if (name && !strcmp(other->device, name))
            name = NULL;
    chip->device = name ? arena_copy(&self->arena, name) : chip->folder;
    return !chip->device ? -ENOMEM : rc == -ENOENT ? 0 : rc;
}

static int add_sensor(struct collection *self, struct chip *chip, const char *file)
{
    const char *stem = arena_copy_n(&self->arena, file, strcspn(file, "_"));
    struct sensor sensor = { file, stem };
    int rc = stem ? keep_text(self, &sensor.label, chip->folder, stem, "_label") : -ENOMEM;

    /* coretemp interrupts a core to read its sensor. The package's is enough. */
    if (rc || (!strcmp(chip->name, "coretemp") && text_after(sensor.label, "Core ")))
        return rc;
    VECTOR_FOR_EACH(other, &chip->sensors)
        if (sensor.label && !strcmp(other->label, sensor.label))
            sensor.label = arena_printf(&self->arena, "%s (%s)", sensor.label, stem);
    return sensor.label && VECTOR_ADD(&self->arena, &chip->sensors, sensor) ? 0 : -ENOMEM;
}

static bool is_temperature(const char *file)
{
    const char *number = text_after(file, "temp");

    return number && !strcmp(number + strspn(number, "0123456789"), "_input");
}

static int add_chip(struct collection *self, chip_list *chips, const char *folder)
{
    struct chip chip = { folder };
    struct names files = { 0 };
    int rc = keep_text(self, &chip.name, folder, "name", "");

    if (rc || !chip.name || !collection_wants(self, chip.name, is_harmless(chip.name)))
        return rc;
    rc = name_device(self, chips, &chip);
    if (!rc)
        rc = collection_list(self, &files, FOLDER "/%s", folder);
    for (size_t i = 0; !rc && i < files.count; i++)
        if (is_temperature(files.items[i]))
            collection_pass_over(self, add_sensor(self, &chip, files.items[i]));
    if (!rc && chip.sensors.count && !VECTOR_ADD(&self->arena, chips, chip))
        return -ENOMEM;
    return rc;
}

static int find_chips(struct collection *self)
{
    struct names folders;
    int rc = collection_list(self, &folders, FOLDER);

    if (!rc && !(self->state = ARENA_NEW(&self->arena, chip_list)))
        return -ENOMEM;
    for (size_t i = 0; !rc && i < folders.count; i++)
        collection_pass_over(self, add_chip(self, self->state, folders.items[i]));
    return rc;
}

static bool sleeps(struct collection *self, const struct chip *chip)
{
    char *text;

    return !collection_read(self, &text, FOLDER "/%s/device/power/runtime_status", chip->folder) &&
           text_after(text, "suspend"); /* "suspended" or "suspending" */
}

/* A sensor that has nothing to measure, as of an empty slot, gives an error. That is no failure. */
static int read_chips(struct collection *self)
{
    const chip_list *chips = self->state;

    VECTOR_FOR_EACH(chip, chips) {
        bool is_awake = !sleeps(self, chip);

        VECTOR_FOR_EACH(sensor, &chip->sensors) {
            double millidegrees = NAN;

            if (is_awake)
                collection_number(self, &millidegrees, FOLDER "/%s/%s", chip->folder, sensor->file);
            collection_emit(self, 0, LABELS(chip->name, chip->device, sensor->label),
                            millidegrees / 1e3);
        }
    }
    return 0;
}

const struct collector hwmon_collector = {
    "hwmon", metrics, COUNT_OF(metrics), find_chips, read_chips, .device_folders = { FOLDER },
};
