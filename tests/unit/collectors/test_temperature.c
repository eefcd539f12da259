#include "collectors/cpu/temperature.h"
#include "fake_os.h"
#include "test.h"

#define CORETEMP "/sys/devices/platform/coretemp."
#define K10TEMP "/sys/bus/pci/drivers/k10temp/"

struct sensor {
    const char *path, *label, *input;
};

/* Two sockets, each with the cores 0 and 4. */
static struct cpu_place places[] = {
    { .core_id = 0 },
    { .core_id = 4 },
    { .index = { [DOMAIN_DIE] = 1, [DOMAIN_SOCKET] = 1 }, .core_id = 0 },
    { .index = { [DOMAIN_DIE] = 1, [DOMAIN_SOCKET] = 1 }, .core_id = 4 },
};

static const struct {
    struct sensor sensors[6];
    int64_t want[COUNT_OF(places)]; /* or -errno */
} cases[] = {
    { { { CORETEMP "0/hwmon/hwmon3/temp1", "Package id 0", "70000" },
        { CORETEMP "0/hwmon/hwmon3/temp2", "Core 0", "41000" },
        { CORETEMP "0/hwmon/hwmon3/temp3", "Core 4", "42000" },
        { CORETEMP "1/hwmon/hwmon2/temp2", "Core 40", "43000" },
        { CORETEMP "1/hwmon/hwmon2/temp6", "Core 4", "44000" } },
      { 41000, 42000, -ENOENT, 44000 } },
    { { { K10TEMP "0000:00:19.3/hwmon/hwmon0/temp1", "Tctl", "77250" },
        { K10TEMP "0000:00:19.3/hwmon/hwmon0/temp2", "Tdie", "50250" },
        { K10TEMP "0000:00:18.3/hwmon/hwmon1/temp3", "Tccd1", "39000" },
        { K10TEMP "0000:00:18.3/hwmon/hwmon1/temp1", "Tctl", "61500" } },
      { 61500, 61500, 50250, 50250 } },
    /* The devices are not the sockets. */
    { { { K10TEMP "0000:00:18.3/hwmon/hwmon0/temp1", "Tctl", "61500" } },
      { -ENOENT, -ENOENT, -ENOENT, -ENOENT } },
    { { { 0 } }, { -ENOENT, -ENOENT, -ENOENT, -ENOENT } },
};

START_TEST(each_cpu_has_its_own_sensor)
{
    struct fake_os *fake = fake_new();
    const struct topology topology = { { { 0xf } }, places, { [DOMAIN_SOCKET] = 2 } };
    int64_t got = 0;

    fake_write(fake, "", K10TEMP "bind");
    for (const struct sensor *sensor = cases[_i].sensors; sensor->path; sensor++) {
        fake_write(fake, sensor->label, "%s_label", sensor->path);
        fake_write(fake, sensor->input, "%s_input", sensor->path);
    }
    for (int cpu = 0; cpu < (int)COUNT_OF(places); cpu++) {
        int rc = temperature_read(&fake->os, &topology, cpu, &got);
        ck_assert_int_eq(rc ? rc : got, cases[_i].want[cpu]);
    }
    ck_assert_int_eq(temperature_read(&fake->os, &topology, 4, &got), -EINVAL);
    fake_free(fake);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_ROWS(tests, each_cpu_has_its_own_sensor, cases);
}
