/* What the fuzz targets share. A broken promise aborts, which libFuzzer reports like a crash. */
#pragma once

#include "fake_machines.h"

#include "groups/group.h"

#define GROUP_FOLDER "/site/groups"
#define CPU_FOLDER "/site/cpus"
#define EVENT_FOLDER "/site/events"

/* Cuts an input into several files or words. */
#define SEPARATOR "\f"

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

_Noreturn void fuzz_fail(const char *condition, const char *file, int line);
/* The input as a string in a block of its own size, so that ASan sees a step past its end. */
char *fuzz_text(const uint8_t *data, size_t size);
/* True for success. Requires a failure to have its code and a message; clears the error. */
bool fuzz_succeeded(int rc, struct error *err);

/* Searches the three folders above. NULL if a description is refused. */
struct machine *fuzz_open_machine(struct fake_os *fake);
/* Requires that no descriptor is left, and frees both. The machine may be NULL. */
void fuzz_close_machine(struct machine *machine, struct fake_os *fake);
/* Loads, plans, counts and evaluates, as far as each step succeeds. */
void fuzz_measure_group(struct machine *machine, const char *name);
void fuzz_measure_events(struct machine *machine, const char *events);
