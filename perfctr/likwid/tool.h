/* What likwid-pin and likwid-topology share. */
#pragma once

#include "groups/machine/cpu_list.h"

/* The scope comes without its topology. The caller closes the machine, also after a failure. */
int tool_open(struct machine **machine, struct cpu_scope *scope, struct error *err);
/* Writes the text to standard output, and frees it. */
int tool_print(struct buffer *text, struct error *err);
