#include "perfctr/likwid/tool.h"

#include <stdio.h>
#include <string.h>

int tool_open(struct machine **machine, struct cpu_scope *scope, struct error *err)
{
    int rc = machine_open(&linux_os, &(struct search_paths){ 0 }, machine, err);

    return rc ? rc : cpu_list_scope(scope, 0, &(*machine)->cpus, err);
}

int tool_print(struct buffer *text, struct error *err)
{
    int rc = text->failed ? error_no_memory(err) : 0;

    if (!rc && (fputs(buffer_text(text), stdout) == EOF || fflush(stdout)))
        rc = error_set(err, errno, "cannot write the output: %s", strerror(errno));
    buffer_free(text);
    return rc;
}
