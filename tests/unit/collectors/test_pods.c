/* Pods as the jobs collector finds them, in the trees of both cgroup drivers and versions. */
#include "fake_os.h"
#include "test.h"

#include "collectors/cgroup/job_devices.h"
#include "collectors/collector.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define STATIC_UID "0123456789abcdef0123456789abcdef"

extern const struct collector jobs_collector;

static const struct tree {
    const char *mount, *cpus, *guaranteed, *burstable, *slurm;
} layouts[] = {
    { "", "cpuset.cpus.effective", "kubepods/pod0a-1b", "kubepods/burstable/pod" STATIC_UID,
      "system.slice/slurmstepd.scope/job_7" },
    { "", "cpuset.cpus.effective", "kubepods.slice/kubepods-pod0a_1b.slice",
      "kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" STATIC_UID ".slice",
      "system.slice/slurmstepd.scope/job_7" },
    { "cpuset/", "cpuset.cpus", "kubepods/pod0a-1b", "kubepods/besteffort/pod" STATIC_UID,
      "slurm/uid_5/job_7" },
    { "cpuset/", "cpuset.cpus", "kubepods.slice/kubepods-pod0a_1b.slice",
      "kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod" STATIC_UID ".slice",
      "slurm/uid_5/job_7" },
};

static const struct tree *layout;
static struct fake_os *fake;
static struct collector_options options;
static struct collection collection;
static char logs[32];

static void start(void)
{
    snprintf(logs, sizeof logs, "/tmp/hpmon-pods-XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(logs));
    fake = fake_new();
    options = (struct collector_options){ .jobs = { "/cg", "/proc", "pbs_jobs", logs } };
    collection = (struct collection){ &jobs_collector, &fake->os, &options };
}

static void finish(void)
{
    collection_reset(&collection);
    fake_free(fake);
    rmdir(logs);
}

static void set_cpus(const char *folder, const char *below, const char *cpus)
{
    fake_write(fake, cpus, "/cg/%s%s/%s%s", layout->mount, folder, below, layout->cpus);
    fake_write(fake, "99\n", "/cg/%s%s/%scgroup.procs", layout->mount, folder, below);
}

/* On a node of eight CPUs. */
static void add_pod(const char *folder, const char *cpus)
{
    set_cpus(folder, "", "0-7");
    set_cpus(folder, "sandbox/", "0-7");
    set_cpus(folder, "main/", cpus);
}

static const struct job_cgroup *scan_for(const char *id)
{
    ck_assert_int_eq(jobs_collector.read(&collection), 0);
    VECTOR_FOR_EACH(job, (const struct found_jobs *)collection.result)
        if (!strcmp(job->id, id))
            return job;
    ck_abort_msg("there is no job %s", id);
}

static uint64_t cpus_of(const char *id)
{
    return scan_for(id)->cpus.words[0];
}

START_TEST(a_pod_has_the_cpus_of_its_containers_and_no_user)
{
    layout = &layouts[_i];
    add_pod(layout->guaranteed, "2-3");
    add_pod(layout->burstable, "0-1,4-7");
    fake_write(fake, "Name:\tpython\nUid:\t1000\t1000\t1000\t1000\n", "/proc/99/status");
    ck_assert_uint_eq(cpus_of("0a-1b"), 0x0c);
    ck_assert_uint_eq(cpus_of(STATIC_UID), 0xf3);
    ck_assert_uint_eq(scan_for("0a-1b")->uid, JOB_NO_UID);

    set_cpus(layout->guaranteed, "main/", "0-1,4-7"); /* as if it asked for half a CPU */
    ck_assert_uint_eq(cpus_of("0a-1b"), 0xf3);
    ck_assert_uint_eq(cpus_of(STATIC_UID), 0xf3);
}
END_TEST

/* What the kubelet writes for each request. */
static const struct {
    double cpus;
    const char *shares, *weight;
} requests[] = { { 0, "2\n", "1\n" },     { 0.1, "102\n", "4\n" }, { 0.25, "256\n", "10\n" },
                 { 1, "1024\n", "39\n" }, { 2, "2048\n", "79\n" }, { 64, "65536\n", "2500\n" } };

START_TEST(a_pod_is_allocated_its_request)
{
    layout = &layouts[_i];
    add_pod(layout->guaranteed, "0-7");
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        if (*layout->mount)
            fake_write(fake, requests[i].shares, "/cg/cpu,cpuacct/%s/cpu.shares",
                       layout->guaranteed);
        else
            fake_write(fake, requests[i].weight, "/cg/%s/cpu.weight", layout->guaranteed);
        ck_assert_double_eq_tol(scan_for("0a-1b")->description.cpu_count, requests[i].cpus, 1e-9);
    }
}
END_TEST

static void use_cpu(int milliseconds)
{
    char text[64];

    snprintf(text, sizeof text, *layout->mount ? "%d000000\n" : "usage_usec %d000\n", milliseconds);
    if (*layout->mount)
        fake_write(fake, text, "/cg/cpu,cpuacct/%s/cpuacct.usage", layout->burstable);
    else
        fake_write(fake, text, "/cg/%s/cpu.stat", layout->burstable);
}

START_TEST(a_pod_shares_a_batch_jobs_cpus_only_while_it_is_busy)
{
    static const struct {
        int milliseconds;
        uint64_t cpus;
    } looks[] = { { 1, 0xf0 }, { 300, 0xf0 }, { 10300, 0xff }, { 10400, 0xf0 } };

    layout = &layouts[_i];
    add_pod(layout->burstable, "0-7");
    set_cpus(layout->slurm, "", "0-3");
    set_cpus(layout->slurm, "step_0/", "0-3");
    for (size_t i = 0; i < COUNT_OF(looks); i++) {
        use_cpu(looks[i].milliseconds);
        fake_advance(fake, 10 * NS_PER_S);
        ck_assert_uint_eq(cpus_of(STATIC_UID), looks[i].cpus);
        ck_assert_uint_eq(cpus_of("7"), 0x0f);
    }
}
END_TEST

static const struct found_jobs *found(void)
{
    return collection.result;
}

START_TEST(a_new_pod_that_works_beside_a_batch_job_is_noticed_within_a_moment)
{
    layout = &layouts[_i];
    set_cpus(layout->slurm, "", "0-3");
    set_cpus(layout->slurm, "step_0/", "0-3");
    add_pod(layout->burstable, "0-7");
    use_cpu(0);
    ck_assert_uint_eq(cpus_of(STATIC_UID), 0xf0);

    int64_t wait_ns = scan_for(STATIC_UID)->history.look_at_ns - fake->now_ns;
    ck_assert_int_lt(wait_ns, NS_PER_S / 2);
    fake_advance(fake, wait_ns);
    use_cpu((int)(wait_ns / NS_PER_MS));
    ck_assert_uint_eq(cpus_of(STATIC_UID), 0xff);
}
END_TEST

/* The counts are divided by CPU time, which must be that of the moment at which holders change. */
START_TEST(a_pod_that_starts_makes_the_cpu_time_of_those_beside_it_be_read)
{
    layout = &layouts[0];
    add_pod(layout->burstable, "0-7");
    use_cpu(0);
    scan_for(STATIC_UID);
    fake_advance(fake, 5 * NS_PER_S);

    size_t watches = fake->watches.count;
    fake->watches.count = 0; /* the kernel tells of no account */
    use_cpu(5000);
    fake->watches.count = watches;
    add_pod(layout->guaranteed, "0-7");
    collection.reads_changes_only = true;
    ck_assert_double_eq(job_usage_get(&scan_for(STATIC_UID)->usage, USAGE_CPU_SECONDS), 5);
    ck_assert_int_eq(cpuset_count(&found()->sharing->cpus), 0);
}
END_TEST

/* Slurm's tree is still looked for deeper down. */
START_TEST(a_pod_is_read_once_in_a_scan)
{
    layout = &layouts[0];
    add_pod(layout->burstable, "0-7");
    scan_for(STATIC_UID);
    collection.reads_changes_only = true;

    long calls[2];
    for (int i = 0; i < 2; i++) {
        add_pod(i ? layout->guaranteed : layout->burstable, "0-7");
        scan_for(STATIC_UID);
        calls[i] = -fake->calls.fallible;
        scan_for(STATIC_UID);
        calls[i] += fake->calls.fallible;
    }
    ck_assert_int_le(calls[1] - calls[0], 4); /* three cpusets, and the list of its containers */
}
END_TEST

START_TEST(pods_do_not_hide_batch_jobs_that_have_no_cpuset)
{
    layout = &layouts[2];
    add_pod(layout->burstable, "0-7");
    fake_write(fake, "99\n", "/cg/freezer/%s/cgroup.procs", layout->slurm);
    ck_assert_uint_eq(scan_for("7")->uid, 5);
}
END_TEST

/* The links are real, and the fake host lists them. */
START_TEST(a_pod_is_named_once_its_container_has_a_log_and_keeps_that_name)
{
    char link[PATH_MAX];

    layout = &layouts[1];
    add_pod(layout->guaranteed, "0-7");
    add_pod(layout->burstable, "0-7");
    ck_assert_str_eq(scan_for(STATIC_UID)->description.details[JOB_POD], "");
    snprintf(link, sizeof link, "%s/etcd-n1_kube-system_etcd-c0ffee.log", logs);
    fake_write(fake, "", "%s", link);
    ck_assert_int_eq(symlink("/var/log/pods/kube-system_etcd-n1_" STATIC_UID "/etcd/0.log", link),
                     0);
    scan_for(STATIC_UID);
    unlink(link);

    const struct job_description *description = &scan_for(STATIC_UID)->description;
    ck_assert_str_eq(description->details[JOB_POD], "etcd-n1");
    ck_assert_str_eq(description->details[JOB_NAMESPACE], "kube-system");
    ck_assert_str_eq(description->details[JOB_ACCOUNT], "kube-system");
    ck_assert_str_eq(scan_for("0a-1b")->description.details[JOB_POD], "");
}
END_TEST

#define USUAL "c 1:3 rwm\nc *:* m\nb *:* m\n"

static const struct {
    const char *list;
    bool is_known;
    enum gpu_numbering numbering;
    gpu_set gpus;
} device_lists[] = {
    { USUAL "c 195:255 rw\nc 195:254 rw\nc 195:1 rw\nc 195:3 rwm\nc 226:129 rw\n", true,
      BY_NVIDIA_MINOR, 0xa },
    { USUAL "c 226:1 rw\nc 226:130 rw\n", true, BY_RENDER_MINOR, 0x4 },
    { USUAL "c 195:255 rw\n", true, BY_RENDER_MINOR, 0 },
    { USUAL "c 195:* rwm\n", false },
    { "a *:* rwm\n", false },
    { NULL, false },
};

START_TEST(the_devices_list_of_a_job_or_of_a_pods_containers_gives_its_gpus)
{
    layout = &layouts[2];
    add_pod(layout->guaranteed, "0-7");
    set_cpus("torque/41.head", "", "0");
    fake_write(fake, "a *:* rwm\n", "/cg/devices/%s/devices.list", layout->guaranteed);
    if (device_lists[_i].list) {
        fake_write(fake, USUAL, "/cg/devices/%s/sandbox/devices.list", layout->guaranteed);
        fake_write(fake, device_lists[_i].list, "/cg/devices/%s/main/devices.list",
                   layout->guaranteed);
        fake_write(fake, device_lists[_i].list, "/cg/devices/torque/41.head/devices.list");
    }
    for (int i = 0; i < 2; i++) {
        const struct job_description *description = &scan_for(i ? "0a-1b" : "41.head")->description;

        ck_assert_int_eq(description->knows_gpus, device_lists[_i].is_known);
        ck_assert_int_eq(description->gpu_numbering, device_lists[_i].numbering);
        ck_assert_uint_eq(description->gpus, device_lists[_i].gpus);
    }
}
END_TEST

START_TEST(a_pod_gets_the_gpus_of_a_late_container_and_keeps_them)
{
    static const char *const lists[] = { USUAL, USUAL "c 195:1 rw\n", USUAL };

    layout = &layouts[2];
    add_pod(layout->guaranteed, "0-7");
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        fake_write(fake, lists[i], "/cg/devices/%s/main/devices.list", layout->guaranteed);
        ck_assert_uint_eq(scan_for("0a-1b")->description.gpus, i ? 0x2 : 0);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, start, finish);
    ADD_ROWS(tests, a_pod_has_the_cpus_of_its_containers_and_no_user, layouts);
    ADD_ROWS(tests, a_pod_is_allocated_its_request, layouts);
    ADD_ROWS(tests, a_pod_shares_a_batch_jobs_cpus_only_while_it_is_busy, layouts);
    tcase_add_test(tests, a_pod_gets_the_gpus_of_a_late_container_and_keeps_them);
    ADD_ROWS(tests, a_new_pod_that_works_beside_a_batch_job_is_noticed_within_a_moment, layouts);
    tcase_add_test(tests, a_pod_that_starts_makes_the_cpu_time_of_those_beside_it_be_read);
    tcase_add_test(tests, a_pod_is_read_once_in_a_scan);
    tcase_add_test(tests, pods_do_not_hide_batch_jobs_that_have_no_cpuset);
    tcase_add_test(tests, a_pod_is_named_once_its_container_has_a_log_and_keeps_that_name);
    ADD_ROWS(tests, the_devices_list_of_a_job_or_of_a_pods_containers_gives_its_gpus, device_lists);
}
