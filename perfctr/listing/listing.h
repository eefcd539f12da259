/* What this machine offers, on standard output and in LIKWID's layouts. */
#pragma once

#include "groups/machine/machine.h"
#include "perfctr/options.h"

#include <regex.h>

/* Counters and events: all (-e), or with options->pattern those whose names match it (-E). */
int listing_print(const struct options *options, struct error *err);
/* -a: the groups that this CPU has, or those of GPUs. */
int listing_groups(const struct options *options, struct error *err);
/* -H: the help of each -g and -W. */
int listing_group_help(const struct options *options, struct error *err);
/* -i */
int listing_info(const struct options *options, struct error *err);
/* The CPU's block of -i, for -V. */
int listing_cpu(struct machine *machine, struct error *err);

/* For the listings themselves. The machine borrows from the arena. */
int listing_open_machine(const struct options *options, struct arena *arena,
                         struct machine **machine, struct error *err);
void listing_gpu_events(const regex_t *filter); /* NULL: all */
