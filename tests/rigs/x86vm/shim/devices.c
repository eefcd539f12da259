/* The uncore's registers in memory and in PCI configuration space. The board has both by their
 * physical address, the latter as Q35 maps it. The addresses are also in board.py. */
#include "shim.h"

#define CONFIG_BASE 0xb0000000u
#define UNCORE_CONFIG (CONFIG_BASE + (0x80u << 20)) /* buses from 0x80 on */
#define UNCORE_MEMORY 0xd0000000u
#define WINDOW_BYTES 0x8000000u
enum { ADDRESS_PORT = 0xcf8, DATA_PORT = 0xcfc, FUNCTION_BYTES = 0x1000, PRIORITY = 100 };

static void *root_bus;

static const struct guest_register *register_at(uint64_t address)
{
    return register_find(SPACE_MEMORY, 0, (uint32_t)address & ~3u);
}

/* `opaque` is the window's base. A missing PCI function reads as ones. */
static uint64_t read_memory(void *opaque, uint64_t offset, unsigned size)
{
    uint64_t address = (uintptr_t)opaque + offset, value = 0;
    const struct guest_register *found = register_at(address);

    if (found)
        value = register_read(found) >> 8 * (address & 3);
    else if (address < UNCORE_MEMORY && !register_at(address - address % FUNCTION_BYTES))
        value = UINT32_MAX;
    return value & (UINT32_MAX >> 8 * (4 - size));
}

static void write_memory(void *opaque, uint64_t offset, uint64_t value, unsigned size)
{
    const struct guest_register *found = register_at((uintptr_t)opaque + offset);

    if (found && size == 4)
        register_write(found, value);
}

/* What the address port selects, as an address in memory. */
static uint64_t mapped(uint32_t selected)
{
    return CONFIG_BASE + ((selected & 0xffff00) << 4) + (selected & 0xff);
}

static uint64_t read_port(void *opaque, uint64_t offset, unsigned size)
{
    uint32_t selected = cpu_inl(ADDRESS_PORT) | (uint32_t)offset;

    if (mapped(selected) < UNCORE_CONFIG)
        return pci_data_read(root_bus, selected, size);
    return read_memory(opaque, mapped(selected), size);
}

static void write_port(void *opaque, uint64_t offset, uint64_t value, unsigned size)
{
    uint32_t selected = cpu_inl(ADDRESS_PORT) | (uint32_t)offset;

    if (mapped(selected) < UNCORE_CONFIG)
        pci_data_write(root_bus, selected, (uint32_t)value, size);
    else
        write_memory(opaque, mapped(selected), value, size);
}

static void add_regions(struct notifier *notifier, void *data)
{
    static const struct memory_region_ops port_ops = { .read = read_port, .write = write_port };
    static const struct memory_region_ops memory_ops = { .read = read_memory,
                                                         .write = write_memory,
                                                         .valid = { 1, 8, false, NULL },
                                                         .implemented = { 1, 4, false } };
    static const uintptr_t bases[] = { UNCORE_CONFIG, UNCORE_MEMORY };
    static struct memory_region port, windows[2];

    (void)notifier, (void)data;
    root_bus = object_resolve_path("/machine/q35/pcie.0", NULL);
    memory_region_init_io(&port, NULL, &port_ops, NULL, "uncore-port", 4);
    memory_region_add_subregion_overlap(get_system_io(), DATA_PORT, &port, PRIORITY);
    for (int i = 0; i < 2; i++) {
        memory_region_init_io(&windows[i], NULL, &memory_ops, (void *)bases[i], "uncore",
                              WINDOW_BYTES);
        memory_region_add_subregion_overlap(get_system_memory(), bases[i], &windows[i], PRIORITY);
    }
}

void devices_attach(void)
{
    static struct notifier when_built = { .notify = add_regions };

    qemu_add_machine_init_done_notifier(&when_built);
}
