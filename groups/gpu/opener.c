#include "groups/gpu/opener.h"

#include "common/os/thread.h"
#include "common/text.h"

#include <stdlib.h>

#define TIMEOUT_VARIABLE "HPMON_GPU_OPEN_TIMEOUT"
/* Without persistence mode the driver starts the GPUs one after another, in seconds each. */
#define DEFAULT_TIMEOUT "60s"

/* The driver, or a GPU. The rest is its thread's while it is pending. */
struct part {
    enum { UNASKED, PENDING, ANSWERED } state;
    struct gpu_opener *opener;
    struct gpu *gpu;
    struct error failure;
};

struct gpu_opener {
    pthread_mutex_t lock; /* over `users` and each `state`; never held during a driver's call */
    pthread_cond_t changed;
    int users; /* the caller and the threads. The last closes the driver. */
    int64_t begin_ns, timeout_ns;
    struct gpu_list *list;
    struct part driver, gpus[GPU_LIMIT];
};

/* With the lock, which it gives up. */
static void leave(struct gpu_opener *o)
{
    bool is_last = !--o->users;

    pthread_cond_broadcast(&o->changed);
    pthread_mutex_unlock(&o->lock);
    if (!is_last)
        return;
    for (size_t i = 0; i < GPU_LIMIT; i++)
        gpu_close(o->gpus[i].gpu);
    gpu_list_close(o->list);
    pthread_cond_destroy(&o->changed);
    pthread_mutex_destroy(&o->lock);
    free(o);
}

static void *open_part(void *context)
{
    struct part *part = context;
    struct gpu_opener *o = part->opener;
    int rc = part == &o->driver
                 ? gpu_list_open(&linux_os, 1U << GPU_NVIDIA, &o->list, &part->failure)
                 : gpu_open(o->list, (int)(part - o->gpus), &part->gpu, &part->failure);

    part->failure.code = -rc;
    pthread_mutex_lock(&o->lock);
    part->state = ANSWERED;
    leave(o);
    return NULL;
}

/* With the lock. */
static void start_part(struct gpu_opener *o, struct part *part)
{
    pthread_t thread;

    if (part->state != UNASKED)
        return;
    part->opener = o;
    part->state = thread_start(&thread, open_part, part, &part->failure) ? ANSWERED : PENDING;
    if (part->state == PENDING) {
        pthread_detach(thread);
        o->users++;
    }
}

static void ask(struct gpu_opener *o, struct part *part)
{
    pthread_mutex_lock(&o->lock);
    start_part(o, part);
    pthread_mutex_unlock(&o->lock);
}

/* False once that long has passed since the opening began. */
static bool wait_for_change(struct gpu_opener *o, int64_t limit_ns)
{
    return thread_wait_until(&o->changed, &o->lock, o->begin_ns + limit_ns);
}

static int time_out(const struct gpu_opener *o, struct error *err)
{
    error_record(err, ETIMEDOUT, "the driver did not answer within %g s",
                 ns_to_seconds(o->timeout_ns));
    return error_remedy(err, "look for Xid in the kernel's log; if it is only slow to start, "
                             "enable nvidia-persistenced or raise " TIMEOUT_VARIABLE);
}

static int await(struct gpu_opener *o, const struct part *part, struct error *err)
{
    pthread_mutex_lock(&o->lock);
    while (part->state == PENDING && wait_for_change(o, o->timeout_ns))
        continue;

    bool is_answered = part->state == ANSWERED;
    pthread_mutex_unlock(&o->lock);
    if (!is_answered)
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

static void *close_opener(void *opener)
{
    struct gpu_opener *o = opener;

    pthread_mutex_lock(&o->lock);
    leave(o);
    return NULL;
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
    pthread_mutex_init(&o->lock, NULL);
    thread_condition_init(&o->changed);
    o->users = 1;
    o->begin_ns = linux_os.monotonic_ns(&linux_os);
    o->timeout_ns = timeout_ns;
    ask(o, &o->driver);
    if (!await(o, &o->driver, err)) {
        *out = o;
        return 0;
    }
    close_opener(o);
    return error_prefix(err, "cannot measure NVIDIA GPUs");
}

void gpu_opener_close(struct gpu_opener *o, int64_t patience_ns)
{
    struct error unused;
    pthread_t thread;

    if (!o)
        return;
    /* After a very short run, healthy GPUs that nobody waited for may still be opening. */
    pthread_mutex_lock(&o->lock);
    while (o->users > 1 && wait_for_change(o, patience_ns))
        continue;
    pthread_mutex_unlock(&o->lock);

    const struct timespec deadline = ns_to_timespec(linux_os.wall_ns(&linux_os) + patience_ns);
    if (thread_start(&thread, close_opener, o, &unused))
        close_opener(o);
    else if (pthread_timedjoin_np(thread, NULL, &deadline))
        pthread_detach(thread);
}

size_t gpu_opener_count(const struct gpu_opener *o)
{
    return (size_t)gpu_list_count(o->list);
}

/* With the lock. Returns the first GPU that has not answered, or -1. */
static int copy_identities(const struct gpu_opener *o, struct gpu_identity *all)
{
    int silent = -1;

    for (int i = gpu_list_count(o->list); i--;) {
        const struct part *part = &o->gpus[i];
        bool is_answered = part->state == ANSWERED;

        all[i] = is_answered && part->gpu ? *gpu_identity(part->gpu) : (struct gpu_identity){ 0 };
        silent = is_answered ? silent : i;
    }
    return silent;
}

int gpu_opener_identify(struct gpu_opener *o, gpu_identities_test *suffice, const void *context,
                        struct gpu_identity *all, struct error *err)
{
    size_t count = gpu_opener_count(o);
    bool is_done;
    int silent;

    pthread_mutex_lock(&o->lock);
    do {
        silent = copy_identities(o, all);
        is_done = silent < 0 || suffice(all, count, context);
        for (size_t i = 0; !is_done && i < count; i++)
            start_part(o, &o->gpus[i]);
    } while (!is_done && wait_for_change(o, o->timeout_ns));
    pthread_mutex_unlock(&o->lock);
    if (is_done)
        return 0;
    time_out(o, err);
    return error_prefix(err, "number %d of nvidia-smi", silent);
}

void gpu_opener_ask(struct gpu_opener *o, int index)
{
    ask(o, &o->gpus[index]);
}

int gpu_opener_take(struct gpu_opener *o, int index, struct gpu **out, struct error *err)
{
    struct part *part = &o->gpus[index];
    int rc = await(o, part, err);

    if (!rc) {
        *out = part->gpu;
        part->gpu = NULL;
    }
    return rc;
}
