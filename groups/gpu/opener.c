#include "groups/gpu/opener.h"

#include "common/os/worker.h"
#include "common/text.h"

#include <stdatomic.h>
#include <stdlib.h>

#define TIMEOUT_VARIABLE "HPMON_GPU_OPEN_TIMEOUT"
/* Without persistence mode the driver starts the GPUs one after another, in seconds each. */
#define DEFAULT_TIMEOUT "60s"
#define LOOK_EVERY_NS (5 * NS_PER_MS) /* for the answer of any of several GPUs */

/* The driver, or a GPU. */
struct vendor_opening {
    struct gpu_opener *opener; /* NULL until it is asked for */
    struct worker *worker;     /* which has the rest until it is idle */
    struct gpu *gpu;
    struct error failure;
};

struct gpu_opener {
    atomic_int users; /* the workers. The last closes the driver. */
    int64_t begin_ns, timeout_ns;
    struct gpu_list *list;
    struct vendor_opening driver, gpus[GPU_LIMIT];
    struct gpu_identity identities[GPU_LIMIT]; /* zeroed until that GPU is seen to be open */
};

static void leave(struct gpu_opener *o)
{
    if (--o->users)
        return;
    for (size_t i = 0; i < GPU_LIMIT; i++)
        gpu_close(o->gpus[i].gpu);
    gpu_list_close(o->list);
    free(o);
}

static void release_part(void *part)
{
    leave(((struct vendor_opening *)part)->opener);
}

static void open_part(void *context)
{
    struct vendor_opening *part = context;
    struct gpu_opener *o = part->opener;
    int rc = part == &o->driver
                 ? gpu_list_open(&linux_os, GPU_NVIDIA, &o->list, &part->failure)
                 : gpu_open(o->list, (int)(part - o->gpus), &part->gpu, &part->failure);

    part->failure.code = -rc;
}

static void ask(struct gpu_opener *o, struct vendor_opening *part)
{
    static const struct worker_ops ops = { "hpmon-gpu-open", open_part, release_part };

    if (part->opener)
        return;
    part->opener = o;
    if (!worker_run(&ops, part, &part->worker, &part->failure))
        o->users++;
}

static bool is_answered(const struct vendor_opening *part)
{
    return part->opener && (!part->worker || worker_is_idle(part->worker));
}

/* One that has not answered is left behind at once. */
static void finish(struct vendor_opening *part, int64_t patience_ns)
{
    struct worker *worker = part->worker;
    int64_t deadline_ns = worker_deadline(is_answered(part) ? patience_ns : 0);

    part->worker = NULL;
    worker_finish(worker, deadline_ns);
}

static int time_out(const struct gpu_opener *o, struct error *err)
{
    error_record(err, ETIMEDOUT, "the driver did not answer within %g s",
                 ns_to_seconds(o->timeout_ns));
    return error_remedy(err, "look for Xid in the kernel's log; if it is only slow to start, "
                             "enable nvidia-persistenced or raise " TIMEOUT_VARIABLE);
}

static int await(struct gpu_opener *o, const struct vendor_opening *part, struct error *err)
{
    if (part->worker && !worker_await(part->worker, o->begin_ns + o->timeout_ns))
        return time_out(o, err);
    if (!part->failure.code)
        return 0;
    *err = part->failure;
    return error_negative(err->code);
}

static int read_timeout(int64_t *ns, struct error *err)
{
    const char *text = getenv(TIMEOUT_VARIABLE);

    if (text_to_duration(text && *text ? text : DEFAULT_TIMEOUT, ns, err))
        return error_prefix(err, TIMEOUT_VARIABLE);
    return *ns > 0 && *ns <= 3600 * NS_PER_S
               ? 0
               : error_set(err, EINVAL, TIMEOUT_VARIABLE " must be above 0, and 1h at most");
}

int gpu_opener_open(struct gpu_opener **out, struct error *err)
{
    int64_t timeout_ns;
    int rc = read_timeout(&timeout_ns, err);

    if (rc)
        return rc;

    struct gpu_opener *o = calloc(1, sizeof *o);
    if (!o)
        return error_no_memory(err);
    o->begin_ns = linux_os.monotonic_ns(&linux_os);
    o->timeout_ns = timeout_ns;
    ask(o, &o->driver);
    if (!await(o, &o->driver, err)) {
        *out = o;
        return 0;
    }
    gpu_opener_close(o, NS_PER_S);
    return error_prefix(err, "cannot measure NVIDIA GPUs");
}

void gpu_opener_close(struct gpu_opener *o, int64_t patience_ns)
{
    if (!o)
        return;
    /* After a very short run, healthy GPUs that nobody waited for may still be opening. */
    for (struct vendor_opening *part = o->gpus; part < o->gpus + GPU_LIMIT; part++) {
        if (part->worker)
            worker_await(part->worker, o->begin_ns + patience_ns);
        finish(part, patience_ns);
    }
    if (o->driver.worker)
        finish(&o->driver, patience_ns);
    else
        free(o);
}

size_t gpu_opener_count(const struct gpu_opener *o)
{
    return (size_t)gpu_list_count(o->list);
}

/* Returns the first GPU that has not answered, or -1. */
static int copy_identities(struct gpu_opener *o)
{
    int silent = -1;

    for (int i = gpu_list_count(o->list); i--;) {
        const struct vendor_opening *part = &o->gpus[i];

        if (!is_answered(part))
            silent = i;
        else if (part->gpu)
            o->identities[i] = *gpu_identity(part->gpu);
    }
    return silent;
}

int gpu_opener_indices(struct gpu_opener *o, const char *visible, size_t needed,
                       struct gpu_numbers *indices, struct error *err)
{
    size_t count = gpu_opener_count(o);

    for (int silent; (silent = copy_identities(o)) >= 0 &&
                     !gpu_visible_is_certain(visible, o->identities, count, needed);) {
        if (linux_os.monotonic_ns(&linux_os) >= o->begin_ns + o->timeout_ns) {
            time_out(o, err);
            return error_prefix(err,
                                "cannot tell which GPUs " GPU_VISIBLE_VARIABLE
                                " names: number %d of nvidia-smi",
                                silent);
        }
        for (size_t i = 0; i < count; i++)
            ask(o, &o->gpus[i]);
        if (o->gpus[silent].worker)
            worker_await(o->gpus[silent].worker, worker_deadline(LOOK_EVERY_NS));
    }
    return gpu_visible_indices(visible, o->identities, count, indices, err);
}

void gpu_opener_ask(struct gpu_opener *o, int index)
{
    ask(o, &o->gpus[index]);
}

int gpu_opener_take(struct gpu_opener *o, int index, struct gpu **out, struct error *err)
{
    struct vendor_opening *part = &o->gpus[index];
    int rc = await(o, part, err);

    if (!rc) {
        *out = part->gpu;
        part->gpu = NULL;
        finish(part, NS_PER_S);
    }
    return rc;
}
