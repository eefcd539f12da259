/* The input is a digit that chooses the machine or a G for GPUs, a group file and, after a
 * separator, a file that it may include as _part. */
#include "support.h"

#include "groups/gpu/group.h"
#include "groups/metrics/columns.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static int skip_include(const struct group_reader *reader, const char *name, struct error *err)
{
    (void)reader, (void)err;
    REQUIRE(name);
    return 0;
}

/* Opening a machine takes far longer than this, which refuses most inputs. */
static bool is_well_formed(const char *text)
{
    struct arena arena = { 0 };
    struct group_file file = { "FUZZ", "FUZZ.txt" };
    const struct group_reader reader = { &file, &arena, file.path, .include = skip_include };
    struct error err = { 0 };
    struct lines lines;
    bool good = fuzz_succeeded(lines_open(&lines, &arena, text, strlen(text), &err), &err) &&
                fuzz_succeeded(group_file_parse(&reader, &lines, &err), &err);

    arena_free(&arena);
    return good;
}

static void evaluate_for_gpus(const struct system_ops *files)
{
    static const double events[MAX_SET_EVENTS] = { 1, 0.5, 3e9 };
    struct arena arena = { 0 };
    struct search_paths paths = { .files = files };
    const struct catalogue catalogue = gpu_catalogue(&arena, &paths);
    struct error err = { 0 };
    struct group *group;

    if (fuzz_succeeded(gpu_group_load(&catalogue, GROUP_FOLDER "/FUZZ.txt", &group, &err), &err))
        VECTOR_FOR_EACH(metric, &group->metrics)
            REQUIRE(!isinf(
                columns_value(&(struct columns){ group, NULL, &(int){ 0 }, 1,
                                                 .events = &(struct column_events){ 2, events } },
                              *metric, 0)));
    arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;

    char *part = fuzz_text(data + 1, size - 1), *text = strsep(&part, SEPARATOR);

    if (is_well_formed(text)) {
        int choice = *data % 3;
        struct fake_os *fake = choice == 0   ? fake_intel(6)
                               : choice == 1 ? fake_zen4()
                                             : fake_hybrid();

        fake_write(fake, text, GROUP_FOLDER "/FUZZ.txt");
        fake_write(fake, part, GROUP_FOLDER "/_part.txt");

        struct machine *machine = fuzz_open_machine(fake);
        REQUIRE(machine);
        if (*data == 'G')
            evaluate_for_gpus(machine->os);
        else
            fuzz_measure_group(machine, "FUZZ");
        fuzz_close_machine(machine, fake);
    }
    free(text);
    return 0;
}
