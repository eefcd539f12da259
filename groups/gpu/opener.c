#include "groups/gpu/opener.h"

#include "common/os/worker.h"
#include "common/text.h"

#include <stdlib.h>

#define TIMEOUT_VARIABLE "HPMON_GPU_OPEN_TIMEOUT"
/* Without persistence mode the driver starts the GPUs one after another, in seconds each. */
#define DEFAULT_TIMEOUT "60s"
#define LOOK_EVERY_NS (5 * NS_PER_MS) /* for the answer of any of several GPUs */

struct gpu_opener {
    int64_t begin_ns, timeout_ns;
    struct worker *worker; /* which has the next two until it is idle, and frees the opener */
    struct gpu_list *list;
    struct error failure;
    struct gpu_reader *readers[GPU_LIMIT];     /* NULL until that GPU is asked for */
    struct gpu_identity identities[GPU_LIMIT]; /* zeroed until that GPU is seen to be open */
};

static void open_driver(void *opener)
{
    struct gpu_opener *o = opener;

    o->failure.code = -gpu_list_open(&linux_os, GPU_NVIDIA, &o->list, &o->failure);
}

static void release_driver(void *opener)
{
    gpu_list_close(((struct gpu_opener *)opener)->list);
    free(opener);
}

static int time_out(const struct gpu_opener *o, struct error *err)
{
    error_record(err, ETIMEDOUT, "the driver did not answer within %g s",
                 ns_to_seconds(o->timeout_ns));
    return error_remedy(err, "look for Xid in the kernel's log; if it is only slow to start, "
                             "enable nvidia-persistenced or raise " TIMEOUT_VARIABLE);
}

static int await_driver(struct gpu_opener *o, struct error *err)
{
    if (!worker_await(o->worker, o->begin_ns + o->timeout_ns))
        return time_out(o, err);
    if (!o->failure.code)
        return 0;
    *err = o->failure;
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
    static const struct worker_ops ops = { "hpmon-gpu-open", open_driver, release_driver };
    int64_t timeout_ns;
    int rc = read_timeout(&timeout_ns, err);

    if (rc)
        return rc;

    struct gpu_opener *o = calloc(1, sizeof *o);
    if (!o)
        return error_no_memory(err);
    o->begin_ns = os_now_ns(&linux_os);
    o->timeout_ns = timeout_ns;
    if (!worker_run(&ops, o, &o->worker, err) && !await_driver(o, err)) {
        *out = o;
        return 0;
    }
    gpu_opener_close(o);
    return error_prefix(err, "cannot measure NVIDIA GPUs");
}

void gpu_opener_close(struct gpu_opener *o)
{
    if (!o)
        return;

    /* After a very short run, healthy GPUs that nobody waited for may still be opening. */
    for (size_t i = 0; i < GPU_LIMIT; i++)
        if (o->readers[i])
            gpu_reader_await_open(o->readers[i], o->begin_ns + GPU_PATIENCE_NS);

    int64_t until_ns = worker_deadline(GPU_PATIENCE_NS);
    for (size_t i = 0; i < GPU_LIMIT; i++)
        gpu_reader_close(o->readers[i], until_ns);
    if (o->worker)
        worker_finish(o->worker, worker_deadline(worker_is_idle(o->worker) ? GPU_PATIENCE_NS : 0));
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
    struct error unused; /* it is told if that GPU is chosen */
    int silent = -1;

    for (int i = gpu_list_count(o->list); i--;)
        if (o->readers[i] && gpu_reader_await_open(o->readers[i], worker_deadline(0)))
            gpu_reader_identify(o->readers[i], &o->identities[i], &unused);
        else
            silent = i;
    return silent;
}

int gpu_opener_indices(struct gpu_opener *o, const char *visible, size_t needed,
                       struct gpu_numbers *indices, struct error *err)
{
    size_t count = gpu_opener_count(o);

    for (int silent; (silent = copy_identities(o)) >= 0 &&
                     !gpu_visible_is_certain(visible, o->identities, count, needed);) {
        if (os_now_ns(&linux_os) >= o->begin_ns + o->timeout_ns) {
            time_out(o, err);
            return error_prefix(err,
                                "cannot tell which GPUs " GPU_VISIBLE_VARIABLE
                                " names: number %d of nvidia-smi",
                                silent);
        }
        for (int i = 0; i < (int)count; i++)
            if (gpu_opener_ask(o, i, err))
                return error_negative(err->code);
        gpu_reader_await_open(o->readers[silent], worker_deadline(LOOK_EVERY_NS));
    }
    return gpu_visible_indices(visible, o->identities, count, indices, err);
}

int gpu_opener_ask(struct gpu_opener *o, int index, struct error *err)
{
    return o->readers[index] ? 0 : gpu_reader_open(o->list, index, &o->readers[index], err);
}

struct gpu_reader *gpu_opener_await(struct gpu_opener *o, struct gpu_identity *identity,
                                    struct error *err)
{
    struct gpu_reader *reader = o->readers[identity->index];
    int rc = gpu_reader_await_open(reader, o->begin_ns + o->timeout_ns)
                 ? gpu_reader_identify(reader, identity, err)
                 : time_out(o, err);

    return rc ? NULL : reader;
}
