/* One line of JSON for every perf_event_open, if the launcher has made a log file. */
#include "events.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

static char log_path[PATH_MAX];

void log_start(const char *directory)
{
    snprintf(log_path, sizeof log_path, "%s/log", directory);
    if (access(log_path, W_OK) != 0)
        *log_path = '\0';
}

static void name_bits(const struct perf_event_attr *attr, char *text, size_t size)
{
    const struct {
        const char *name;
        bool set;
    } bits[] = {
        { "disabled", attr->disabled },
        { "inherit", attr->inherit },
        { "pinned", attr->pinned },
        { "exclusive", attr->exclusive },
        { "enable_on_exec", attr->enable_on_exec },
        { "exclude_user", attr->exclude_user },
        { "exclude_kernel", attr->exclude_kernel },
        { "exclude_hv", attr->exclude_hv },
        { "exclude_idle", attr->exclude_idle },
        { "exclude_host", attr->exclude_host },
        { "exclude_guest", attr->exclude_guest },
    };
    size_t length = 0;

    *text = '\0';
    for (size_t i = 0; i < sizeof bits / sizeof *bits && length < size; i++) {
        if (bits[i].set)
            length += (size_t)snprintf(text + length, size - length, "%s%s", length ? "," : "",
                                       bits[i].name);
    }
}

void log_open(const struct event *event, const struct open_request *request, const char *counts,
              int result)
{
    const struct perf_event_attr *attr = &event->attr;
    char bits[256];
    int fd = *log_path ? REAL(open)(log_path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
    if (fd < 0)
        return;

    name_bits(attr, bits, sizeof bits);
    dprintf(fd,
            "{\"op\": \"open\", \"pmu\": \"%s\", \"type\": %u, \"config\": \"0x%llx\", "
            "\"config1\": \"0x%llx\", \"config2\": \"0x%llx\", \"attr\": \"%s\", "
            "\"read_format\": %llu, \"pid\": %d, \"cpu\": %d, \"group\": %d, \"flags\": %lu, "
            "\"result\": %d, \"counts\": \"%s\", \"rate\": %.12g}\n",
            event->pmu ? event->pmu->name : "", attr->type, attr->config, attr->config1,
            attr->config2, bits, attr->read_format, request->pid, request->cpu, request->group_fd,
            request->flags, result, counts, event->rate.steady + event->rate.work);
    REAL(close)(fd);
}
