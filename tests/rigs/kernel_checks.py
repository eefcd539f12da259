"""Checks of perf events and affinity, to be run as `python3 -m rigs.kernel_checks NAME...`.

Those in PORTABLE hold on a real kernel too, which keeps simnode's shim honest.
"""
from __future__ import annotations

import ctypes
import math
import os
import subprocess
import sys
import threading
import time
from errno import EACCES, EBADF, EINVAL, ENODEV, ENOENT, ENOSPC, ESRCH
from pathlib import Path

from . import perf_events as perf
from .perf_events import HARDWARE, RAW, SOFTWARE, control, open_event, pmu, rate, read_words
from .simnode import state

PORTABLE = (
    "read_formats", "siblings_follow_the_leader", "bad_opens", "affinity_is_inherited",
    "switches_happen_in_the_kernel", "task_counts_only_where_it_runs",
)


def equal(got: object, expected: object) -> None:
    assert got == expected, f"{got} is not {expected}"


def near(got: float, expected: float) -> None:
    assert math.isclose(got, expected, rel_tol=1e-4), f"{got} is not {expected}"


def clock(**options: int) -> int:
    return open_event(SOFTWARE, perf.CPU_CLOCK, **options)


def events_that_fit(kind: int, configs: list[int]) -> int:
    leader = open_event(kind, configs[0], bits=perf.DISABLED)
    return 1 + sum(open_event(kind, config, group=leader) >= 0 for config in configs[1:])


def read_formats() -> None:
    for form in range(16):
        leader = clock(read_format=form)
        sibling, event_id = clock(group=leader, read_format=form), ctypes.c_uint64()
        control(sibling, perf.GET_ID, ctypes.byref(event_id))
        times = bin(form & perf.FORMAT_TIMES).count("1")
        per_event = 2 if form & perf.FORMAT_ID else 1

        words = read_words(sibling)
        if form & perf.FORMAT_GROUP:
            equal((len(words), words[0]), (1 + times + 2 * per_event, 2))
        else:
            equal(len(words), times + per_event)
        if form & perf.FORMAT_ID:
            equal(words[-1], event_id.value)
        too_small = 8 * len(words) - 1
        result = perf.LIBC.read(leader, ctypes.create_string_buffer(too_small), too_small)
        equal((result, ctypes.get_errno()), (-1, ENOSPC))


def siblings_follow_the_leader() -> None:
    leader = clock(bits=perf.DISABLED)
    sibling = clock(group=leader)
    equal(read_words(sibling), [0, 0, 0])
    control(leader, perf.ENABLE)
    time.sleep(0.01)
    control(leader, perf.DISABLE)
    before = read_words(sibling)
    assert min(before) > 5e6, before

    control(leader, perf.RESET)
    equal((read_words(leader)[0], read_words(sibling)), (0, before))
    control(leader, perf.RESET, perf.WHOLE_GROUP)
    equal(read_words(sibling), [0, *before[1:]])  # the times survive


def bad_opens() -> None:
    leader = clock()
    for error, options in (
        (EINVAL, {"cpu": -1}), (EINVAL, {"cpu": 99999}), (EINVAL, {"read_format": 1 << 9}),
        (EBADF, {"group": 1}), (ESRCH, {"pid": 2**22}), (EINVAL, {"group": leader, "cpu": 1}),
        (EINVAL, {"group": leader, "pid": 0}), (EINVAL, {"group": leader, "bits": perf.PINNED}),
        (EINVAL, {"group": clock(group=leader)}),
    ):
        equal((clock(**options), options), (-error, options))
    equal(open_event(999, 0), -ENOENT)
    equal(open_event(pmu("msr"), perf.TSC, bits=perf.EXCLUDE_KERNEL), -EINVAL)
    equal(open_event(pmu("msr"), 99), -EINVAL)


def affinity_is_inherited() -> None:
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})
    seen = []

    def look_and_move() -> None:
        seen.append(perf.LIBC.sched_getcpu())
        os.sched_setaffinity(0, {min(allowed)})

    thread = threading.Thread(target=look_and_move)
    thread.start()
    thread.join()
    status = subprocess.check_output(["grep", "Cpus_allowed_list", "/proc/self/status"])
    equal([*seen, perf.LIBC.sched_getcpu(), int(status.split()[1])], [max(allowed)] * 3)
    equal((perf.LIBC.sched_setaffinity(0, 8, bytes(8)), ctypes.get_errno()), (-1, EINVAL))
    os.sched_setaffinity(0, allowed)


def switches_happen_in_the_kernel() -> None:
    user_only = {"cpu": -1, "pid": 0, "bits": perf.EXCLUDE_KERNEL}
    equal(rate(SOFTWARE, perf.CONTEXT_SWITCHES, **user_only), 0)
    assert rate(SOFTWARE, perf.CONTEXT_SWITCHES, cpu=-1, pid=0) > 0
    assert rate(SOFTWARE, perf.CPU_CLOCK, bits=perf.EXCLUDE_USER | perf.EXCLUDE_KERNEL) > 0.9e9


def task_counts_only_where_it_runs() -> None:
    def work() -> None:
        end = time.thread_time() + 0.01
        while time.thread_time() < end:
            pass

    allowed = os.sched_getaffinity(0)
    here, there = sorted(allowed)[:2]
    os.sched_setaffinity(0, {here})
    on_here, on_there = clock(pid=0, cpu=here), clock(pid=0, cpu=there)
    work()
    count, enabled, running = read_words(on_there)
    assert count == running == 0 and enabled > 5e6, (count, enabled, running)

    os.sched_setaffinity(0, {there})
    work()
    for count, enabled, running in (read_words(on_here), read_words(on_there)):
        assert min(count, running, enabled - running) > 5e6, (count, enabled, running)
    os.sched_setaffinity(0, allowed)


def spr_groups_must_fit() -> None:
    branches, l1d_fills = 0xC4, 0x151  # the second runs on counters 0 to 3 only
    equal(events_that_fit(RAW, [branches] * 9), 8)
    equal(events_that_fit(RAW, [0xC0, 0x3C, 0x300, 0x400] + [branches] * 9), 12)
    equal(events_that_fit(RAW, [branches] * 4 + [l1d_fills] * 5), 8)
    equal(events_that_fit(RAW, [l1d_fills] * 5), 4)
    equal(events_that_fit(pmu("uncore_imc_0"), [0xCF05] * 5), 4)
    equal(open_event(RAW, 0x8000), -EINVAL)  # a top-down metric without its slots
    equal(open_event(pmu("uncore_imc_1"), 1, group=open_event(pmu("uncore_imc_0"), 1)), -EINVAL)


def spr_ref_cycles_may_take_a_general_counter() -> None:
    equal((perf.PMUS / "cpu/events/ref-cycles").read_text(), "event=0x3c,umask=0x01\n")
    equal(events_that_fit(HARDWARE, [perf.REF_CYCLES] * 10), 9)
    equal(events_that_fit(RAW, [0x300] * 2), 1)


def spr_multiplexing() -> None:
    fds = [open_event(RAW, 0xC4, cpu=2) for _ in range(16)]
    time.sleep(0.01)
    _, enabled, running = read_words(fds[-1])
    near(running / enabled, 0.5)
    pinned = [open_event(RAW, 0xC4, cpu=1, bits=perf.PINNED) for _ in range(9)]
    equal(read_words(pinned[-1]), [])


def spr_rates() -> None:
    near(rate(RAW, 0x05C7), 110e6 + 50e6)
    near(rate(HARDWARE, perf.INSTRUCTIONS, cpu=223), 3e9)
    equal(rate(RAW, 0x010005C7), 0)  # with a cmask
    equal(rate(HARDWARE, perf.INSTRUCTIONS, bits=perf.EXCLUDE_USER), 0)
    near(rate(pmu("uncore_imc_3"), 0xCF05, cpu=200) * 64 * 8, 112 * 0.7e9)
    near(rate(pmu("power"), 2, cpu=120) / 2**32, 310)
    for name in ("power", "uncore_imc_0"):
        equal(open_event(pmu(name), 2, bits=perf.EXCLUDE_GUEST), -EINVAL)
        equal(open_event(pmu(name), 2, pid=0), -EINVAL)


def spr_interrupts() -> None:
    def cost(fd: int) -> int:
        directory = Path(os.environ["SIMNODE_DIR"])
        before = state.totals(directory)
        read_words(fd)
        return (state.totals(directory) - before).ipis

    os.sched_setaffinity(0, {5})
    equal(cost(open_event(HARDWARE, perf.CYCLES, cpu=4)), 1)
    equal(cost(open_event(HARDWARE, perf.CYCLES, cpu=5)), 0)
    equal(cost(open_event(HARDWARE, perf.CYCLES, cpu=6, bits=perf.DISABLED)), 0)
    equal(cost(open_event(pmu("power"), 2, cpu=56)), 1)
    equal(cost(open_event(pmu("power"), 2, cpu=9)), 0)


def zen4_counters() -> None:
    equal(events_that_fit(RAW, [0x1F03] + [0xC0] * 6), 5)  # FLOPs take a pair
    equal(open_event(pmu("amd_umc_12"), 0xA, cpu=0), -ENODEV)
    near(rate(pmu("amd_umc_12"), 0x20A, cpu=383) * 64 * 12, 192 * 0.25e9)
    near(rate(pmu("amd_df"), 0x20F00FEDF, cpu=1) * 64 * 12, 192 * 1e9)
    near(rate(pmu("amd_l3"), 0x0104, cpu=9) * 64, 16 * 1e9)
    near(rate(RAW, 0x0408), 110e6 + 40e6)


def zen4_msr_events_join_a_full_group() -> None:
    leader = open_event(RAW, 0xC0, cpu=1, read_format=perf.FORMAT_GROUP)
    siblings = [(RAW, 0x76)] * 5 + [(pmu("msr"), perf.APERF)]
    assert all(open_event(kind, config, cpu=1, group=leader) >= 0 for kind, config in siblings)
    time.sleep(0.1)
    members, *_, cycles, aperf = read_words(leader)
    assert members == 7 and 2e8 <= aperf <= cycles, (members, cycles, aperf)


def zen4_full_group_never_runs_beside_the_watchdog() -> None:
    leader = open_event(RAW, 0xC0, bits=perf.DISABLED)
    assert all(open_event(RAW, 0xC2, group=leader) >= 0 for _ in range(5))
    control(leader, perf.ENABLE)
    time.sleep(0.01)
    count, enabled, running = read_words(leader)
    assert count == running == 0 < enabled, (count, enabled, running)


def paranoid_2_allows_a_task_in_user_mode() -> None:
    equal(open_event(HARDWARE, perf.CYCLES, bits=perf.EXCLUDE_KERNEL), -EACCES)
    equal(open_event(HARDWARE, perf.CYCLES, pid=0), -EACCES)
    near(rate(HARDWARE, perf.CYCLES, cpu=-1, pid=0, bits=perf.EXCLUDE_KERNEL), 2e9)


def icx_cpus_4_and_9_are_offline() -> None:
    cpus = Path("/sys/devices/system/cpu")
    for path, content in (
        (cpus / "online", "0-3,5-8,10-15"), (cpus / "offline", "4,9"), (cpus / "present", "0-15"),
        (cpus / "cpu4/online", "0"), (cpus / "cpu12/topology/thread_siblings_list", "12"),
        (cpus / "cpu4/node1/cpulist", "5-7,12-15"), (perf.PMUS / "power/cpumask", "0,5"),
        (perf.PMUS / "uncore_imc_0/cpumask", "0,5"),
    ):
        equal(path.read_text(), content + "\n")
    assert not (cpus / "cpu4/topology").exists()
    equal(Path("/proc/cpuinfo").read_text().count("processor\t"), 14)
    equal((os.sysconf("SC_NPROCESSORS_ONLN"), os.sysconf("SC_NPROCESSORS_CONF")), (14, 16))
    equal(os.sched_getaffinity(0), set(range(16)) - {4, 9})
    for kind in (RAW, SOFTWARE, pmu("msr"), pmu("power")):
        equal(open_event(kind, 2, cpu=4), -ENODEV)
    near(rate(pmu("uncore_imc_0"), 0x0F04, cpu=15) * 64 * 8, 7 * 0.7e9)


if __name__ == "__main__":
    for check in sys.argv[1:]:
        print(check, flush=True)
        globals()[check]()
