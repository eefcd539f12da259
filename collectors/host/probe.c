/* Runs a host collector, and serves it. */
#include "collectors/host/collector.h"

#include "common/text.h"

#include <fnmatch.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MAX_FILE_BYTES = 16 << 20, MAX_SAMPLES = 10000 };

PRINTF_LIKE(2, 0)
static int locate(struct host_probe *probe, const char *format, va_list args)
{
    char path[PATH_MAX];

    vsnprintf(path, sizeof path, format, args);

    const char *in_proc = text_after(path, "/proc"), *in_sys = text_after(path, "/sys");
    buffer_truncate(&probe->path, 0);
    if (!in_proc && !in_sys)
        return -EINVAL;
    buffer_add(&probe->path, in_proc ? probe->options->proc_root : probe->options->sys_root);
    buffer_add(&probe->path, in_proc ? in_proc : in_sys);
    return probe->path.failed ? -ENOMEM : 0;
}

PRINTF_LIKE(3, 0)
static int read_text(struct host_probe *probe, char **text, const char *format, va_list args)
{
    int rc = locate(probe, format, args);

    if (!rc)
        rc = probe->os->read_file(probe->os, probe->path.data, MAX_FILE_BYTES, &probe->text);
    *text = probe->text.data;
    return probe->read_result = rc;
}

int host_probe_read(struct host_probe *probe, char **text, const char *path, ...)
{
    va_list args;

    va_start(args, path);
    int rc = read_text(probe, text, path, args);
    va_end(args);
    return rc;
}

int host_probe_number(struct host_probe *probe, double *number, const char *path, ...)
{
    va_list args;
    char *text;

    va_start(args, path);
    int rc = read_text(probe, &text, path, args);
    va_end(args);
    *number = rc ? NAN : host_next_number(&text);
    return rc ? rc : isnan(*number) ? -EINVAL : 0;
}

int host_probe_list(struct host_probe *probe, struct names *names, const char *path, ...)
{
    va_list args;

    *names = (struct names){ 0 };
    va_start(args, path);
    int rc = locate(probe, path, args);
    va_end(args);
    if (!rc)
        rc = probe->os->list_folder(probe->os, probe->path.data, &probe->arena, names);
    if (rc)
        names->count = 0;
    names_sort(names);
    return probe->read_result = rc;
}

static bool matches(const struct names *patterns, const char *device)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (!fnmatch(patterns->items[i], device, 0))
            return true;
    return false;
}

bool host_probe_wants(const struct host_probe *probe, const char *device, bool by_default)
{
    return (by_default || matches(&probe->options->include_devices, device)) &&
           !matches(&probe->options->exclude_devices, device);
}

void host_emit(struct host_probe *probe, size_t metric, const char *const *labels, double value)
{
    const char *const *keys = probe->collector->metrics[metric].labels;

    buffer_add_char(&probe->samples.keys, (char)metric);
    for (size_t i = 0; labels && i < HOST_MAX_LABELS && keys[i]; i++)
        buffer_append(&probe->samples.keys, labels[i], strlen(labels[i]) + 1);
    buffer_append(&probe->samples.values, &value, sizeof value);
}

char *host_next_line(char **cursor)
{
    char *line = *cursor, *end = strchrnul(line, '\n');

    if (!*line)
        return NULL;
    *cursor = end + (*end != '\0');
    *end = '\0';
    return line;
}

double host_next_number(char **cursor)
{
    char *word = text_next_word(cursor), *end;
    uint64_t whole;

    if (word && text_to_u64(word, 10, &whole))
        return (double)whole;
    if (!word || word[strspn(word, "-.0123456789")])
        return NAN;

    double number = text_read_double(word, &end);
    return *end || !isfinite(number) ? NAN : number;
}

void host_probe_forget_devices(struct host_probe *probe)
{
    arena_clear(&probe->arena);
    probe->state = NULL;
    probe->discover_at_ns = 0;
}

static void forget_samples(struct host_probe *probe)
{
    buffer_truncate(&probe->samples.keys, 0);
    buffer_truncate(&probe->samples.values, 0);
}

static int discover_and_read(struct host_probe *probe, int64_t now_ns)
{
    const struct host_collector *collector = probe->collector;

    host_probe_forget_devices(probe);
    forget_samples(probe);
    probe->err.code = 0;

    int rc = collector->discover ? collector->discover(probe) : 0;
    probe->discover_at_ns = rc && rc != -ENOENT ? now_ns : now_ns + HOST_DISCOVER_EVERY_NS;
    return rc ? rc : collector->read(probe);
}

static int check_samples(struct host_probe *probe, int rc)
{
    const struct host_samples *samples = &probe->samples;

    if (samples->keys.failed || samples->values.failed) {
        rc = error_no_memory(&probe->err);
    } else if (samples->values.length > MAX_SAMPLES * sizeof(double)) {
        error_record(&probe->err, E2BIG, "there are more than %d series", MAX_SAMPLES);
        rc = error_remedy(&probe->err, "leave some out with host.exclude_devices");
    } else {
        return rc ? rc : samples->values.length ? 0 : -ENOENT;
    }
    forget_samples(probe);
    return rc;
}

static void explain(struct host_probe *probe, int rc)
{
    const char *path = buffer_text(&probe->path);

    if (rc == -EINVAL && !probe->read_result)
        error_record(&probe->err, EINVAL, "%s is not in the kernel's format", path);
    else if (rc == probe->read_result)
        error_record(&probe->err, -rc, "cannot read %s: %s", path, strerror(-rc));
    else
        error_record(&probe->err, -rc, "%s", strerror(-rc));
}

bool host_probe_is_due(const struct host_probe *probe, int64_t at_ns)
{
    return probe->result != -ENOENT || at_ns >= probe->discover_at_ns;
}

void host_probe_run(struct host_probe *probe)
{
    int64_t start_ns = probe->os->monotonic_ns(probe->os);

    if (!host_probe_is_due(probe, start_ns))
        return;
    forget_samples(probe);
    probe->err.code = 0;

    int rc = start_ns >= probe->discover_at_ns ? -ENODEV : probe->collector->read(probe);
    if (rc == -ENODEV || rc == -ENOENT)
        rc = discover_and_read(probe, start_ns);
    probe->result = rc = check_samples(probe, rc);
    if (rc && !probe->err.code)
        explain(probe, rc);
    probe->duration_ns = probe->os->monotonic_ns(probe->os) - start_ns;
}

bool host_probe_has_devices(struct host_probe *probe)
{
    const struct host_collector *collector = probe->collector;
    struct names entries = { 0 };

    for (size_t i = 0; !entries.count && i < COUNT_OF(collector->device_folders); i++)
        if (collector->device_folders[i])
            host_probe_list(probe, &entries, "%s", collector->device_folders[i]);
    host_probe_forget_devices(probe);
    return entries.count > 0;
}

void host_probe_reset(struct host_probe *probe)
{
    arena_free(&probe->arena);
    buffer_free(&probe->samples.keys);
    buffer_free(&probe->samples.values);
    buffer_free(&probe->history);
    buffer_free(&probe->path);
    buffer_free(&probe->text);
    *probe = (struct host_probe){ probe->collector, probe->os, probe->options };
}
