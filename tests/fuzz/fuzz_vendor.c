/* The input is a vendor's event list and, each after a separator, a map file and Arm's common
 * events. The first byte chooses the machine. */
#include "support.h"

#include "groups/events/vendor_files.h"

#include <stdlib.h>
#include <string.h>

enum { EVENTS_TO_TRY = 4 };

static struct fake_os *choose_machine(uint8_t choice)
{
    switch (choice % 4) {
    case 0:
        return fake_intel(6);
    case 1:
        return fake_zen4();
    case 2:
        return fake_hybrid();
    default:
        return fake_bare_machine("CPU implementer\t: 0x41\nCPU part\t: 0xd4f\n");
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;

    char *rest = fuzz_text(data + 1, size - 1), *text = strsep(&rest, SEPARATOR);
    struct fake_os *fake = choose_machine(*data);
    const struct vendor_lists *lists;
    struct error err = { 0 };

    fake_write(fake, text, EVENT_FOLDER "/list.json");
    fake_write(fake, strsep(&rest, SEPARATOR), EVENT_FOLDER "/" MAP_FILE);
    fake_write(fake, rest, EVENT_FOLDER "/" ARM_COMMON_FILE);

    struct machine *machine = fuzz_open_machine(fake);
    REQUIRE(machine);
    if (fuzz_succeeded(vendor_lists_load(machine, &lists, &err), &err))
        for (size_t i = 0; i < lists->events.count && i < EVENTS_TO_TRY; i++) {
            REQUIRE(lists->events.items[i].terms || lists->events.items[i].problem);
            fuzz_measure_events(machine, lists->events.items[i].name);
        }
    fuzz_close_machine(machine, fake);
    free(text);
    return 0;
}
