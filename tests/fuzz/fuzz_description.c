/* The input is a CPU description, which hides the built-in one of the fake machine, and, after a
 * separator, one that it may name as "part". Its first events and groups are then measured. */
#include "support.h"

#include <stdlib.h>
#include <string.h>

enum { EVENTS_TO_TRY = 8 };

static void use_description(struct machine *machine, size_t choice)
{
    const struct description *description = machine->core_types[0].description;
    struct names groups = { 0 };
    struct error err = { 0 };

    for (size_t i = 0; i < description->events.count && i < EVENTS_TO_TRY; i++)
        fuzz_measure_events(machine, description->events.items[i].name);
    if (description->events.count && description->options.count) {
        const char *event =
            arena_printf(&machine->arena, "%s:PMC0:%s=1", description->events.items[0].name,
                         description->options.items[0].name);
        REQUIRE(event);
        fuzz_measure_events(machine, event);
    }
    if (fuzz_succeeded(group_file_list(&machine->catalogue, description, &groups, &err), &err) &&
        groups.count)
        fuzz_measure_group(machine, groups.items[choice % groups.count]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *part = fuzz_text(data, size), *text = strsep(&part, SEPARATOR);
    struct fake_os *fake = fake_intel(6);

    fake_write(fake, text, CPU_FOLDER "/SPR.cpu");
    fake_write(fake, part, CPU_FOLDER "/part.cpu");

    struct machine *machine = fuzz_open_machine(fake);
    if (machine)
        use_description(machine, size);
    fuzz_close_machine(machine, fake);
    free(text);
    return 0;
}
