/* AMD's GPUs on the fake host, as Documentation/gpu/amdgpu and KFD's sysfs show them. */
#pragma once

#include "fake_os.h"

#define FAKE_AMDGPU "/sys/bus/pci/drivers/amdgpu/0000:%02x:00.0/"
#define FAKE_KFD "/sys/class/kfd/kfd/"
#define FAKE_GPU_WATTS 312.5

/* Adds an MI210 on this PCI bus, or removes it. Its id in KFD is 1000 more than the bus. */
void fake_gpu(struct fake_os *fake, int bus, bool is_there);
