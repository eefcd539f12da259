#include "fake_gpus.h"

#include <stdio.h>

static const char *const files[][2] = {
    { "device", "0x740f\n" },
    { "product_name", "Instinct MI210\n" },
    { "unique_id", "a1b2c3d4e5f60718\n" },
    { "power/runtime_status", "active\n" },
    { "drm/card1/dev", "226:1\n" },
    { "drm/renderD129/dev", "226:129\n" },
    { "gpu_busy_percent", "87\n" },
    { "mem_busy_percent", "41\n" },
    { "mem_info_vram_used", "10737418240\n" },
    { "mem_info_vram_total", "68702699520\n" },
    { "hwmon/hwmon4/power1_average", "312500000\n" },
    { "hwmon/hwmon4/power1_cap", "350000000\n" },
    { "hwmon/hwmon4/freq1_input", "1700000000\n" },
    { "hwmon/hwmon4/freq2_input", "1600000000\n" },
    { "hwmon/hwmon4/temp1_input", "61000\n" },
    { "hwmon/hwmon4/temp2_input", "74000\n" },
};

void fake_gpu(struct fake_os *fake, int bus, bool is_there)
{
    char properties[128], id[16];

    fake_write(fake, "", "/sys/bus/pci/drivers/amdgpu/bind");
    fake_write(fake, "0\n", FAKE_KFD "topology/nodes/0/gpu_id"); /* the CPU */
    fake_write(fake, "simd_count 0\nlocation_id 0\n", FAKE_KFD "topology/nodes/0/properties");
    fake_write(fake, "", FAKE_KFD "proc/.keep");
    for (size_t i = 0; i < COUNT_OF(files); i++)
        fake_write(fake, is_there ? files[i][1] : NULL, FAKE_AMDGPU "%s", bus, files[i][0]);
    snprintf(properties, sizeof properties, "simd_count 416\nlocation_id %d\ndomain 0\n", bus << 8);
    snprintf(id, sizeof id, "%d\n", 1000 + bus);
    fake_write(fake, is_there ? properties : NULL, FAKE_KFD "topology/nodes/%d/properties", bus);
    fake_write(fake, is_there ? id : NULL, FAKE_KFD "topology/nodes/%d/gpu_id", bus);
}
