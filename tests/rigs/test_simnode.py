"""simnode plays the kernel faithfully, and its counters agree with its truth."""
import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from rigs import perf_events as perf
from rigs.kernel_checks import PORTABLE
from rigs.simnode import Simulation, host
from rigs.simnode.simulation import PROGRAM

RIGS = Path(__file__).resolve().parent
CHECKS = [sys.executable, "-m", "rigs.kernel_checks"]
NOBODY = 65534
SKEWED_MODELS = ["spr", "icx-small", "zen4", "snb"]


def run(command, **options):
    options.setdefault("cwd", RIGS.parent)
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def output_of(command, **options):
    result = run(command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def start(command):
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                            cwd=RIGS.parent)


def measure(simulation, *batches):
    """The rates of each batch of (PMU, config, CPU, attr bits); one batch runs at a time."""
    command = simulation.command(sys.executable, "-m", "rigs.rate_probe")
    lines = output_of(command, input="".join(json.dumps(batch) + "\n" for batch in batches))
    return [json.loads(line) for line in lines.splitlines()]


def close_to(expected):
    return pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("simulation, checks", [
    (Simulation("spr"), PORTABLE),
    (Simulation("zen4", watchdog=True, skew=True), PORTABLE),
    (Simulation("snb", cpuid="off"), PORTABLE),
    (Simulation("spr"), ["spr_groups_must_fit", "spr_ref_cycles_may_take_a_general_counter",
                         "spr_multiplexing", "spr_rates", "spr_interrupts"]),
    (Simulation("zen4"), ["zen4_counters", "zen4_msr_events_join_a_full_group"]),
    (Simulation("zen4", watchdog=True), ["zen4_full_group_never_runs_beside_the_watchdog"]),
    (Simulation("icx-small", paranoid=2), ["paranoid_2_allows_a_task_in_user_mode"]),
    (Simulation("icx-small", offline="4,9"), ["icx_cpus_4_and_9_are_offline"]),
], ids=lambda value: value.model if isinstance(value, Simulation) else value[0])
def test_simulated_kernel(simulation, checks):
    assert output_of(simulation.command(*CHECKS, *checks)).split() == list(checks)


@pytest.mark.system
@pytest.mark.parametrize("check", PORTABLE)
def test_real_kernel_agrees(check):
    assert output_of([*CHECKS, check]).split() == [check]


def test_without_skew_all_cpus_are_alike_and_busy_in_user_mode():
    for truth in (Simulation("spr").truth(), Simulation("spr").truth(kernel=True)):
        assert [cpu["cpu"] for cpu in truth["cpus"]] == list(range(224))
        for cpu in truth["cpus"]:
            assert (cpu["busy"], cpu["mhz"], cpu["ipc"]) == pytest.approx((1, 2000, 1.5))
            assert cpu["flops_dp"] == pytest.approx(110e6 + 2 * 50e6 + 4 * 70e6 + 8 * 20e6)
            assert cpu["flops_sp"] == pytest.approx(40e6 + 4 * 15e6 + 8 * 10e6 + 16 * 5e6)
            assert cpu["dp_vectorization_ratio"] == pytest.approx(140 / 250)
        assert truth["node"]["mem_bytes"] == pytest.approx(112 * (1.4e9 + 0.95e9))
        assert truth["node"]["watts_pkg"] == pytest.approx(310 + 265)


@pytest.mark.parametrize("model", SKEWED_MODELS)
def test_skew_exposes_wrong_arithmetic(model):
    def error(wrong, right):
        return abs(wrong / right - 1)

    user = Simulation(model, skew=True).truth()
    both = Simulation(model, skew=True).truth(kernel=True)
    for socket, socket_both in zip(user["sockets"], both["sockets"]):
        cpus = [cpu for cpu in user["cpus"] if cpu["socket"] == socket["socket"]]
        idle = [cpu for cpu in cpus if cpu["busy"] == 0]
        assert idle and min(cpu["cpu"] for cpu in idle) > 5
        assert all(cpu["cycles"] == 0 and cpu["ipc"] is cpu["mhz"] is None for cpu in idle)
        for name in ("ipc", "mhz", "branch_miss_ratio", "dp_vectorization_ratio",
                     "sp_vectorization_ratio"):
            mean = statistics.mean(cpu[name] for cpu in cpus if cpu["busy"])
            assert error(mean, socket[name]) > 0.05, f"a mean of {name}"
        ipc_on_aperf = socket["instructions"] / socket_both["cycles"]
        assert error(ipc_on_aperf, socket["ipc"]) > 0.05
        for name in ("ipc", "cycles", "branch_miss_ratio", "page_faults"):
            assert error(socket_both[name], socket[name]) > 0.05, f"{name} of the wrong mode"
    for cpu, cpu_both in zip(user["cpus"], both["cpus"]):
        if cpu["busy"]:
            assert error(cpu_both["ipc"], cpu["ipc"]) > 0.05
            assert cpu["mhz"] == pytest.approx(cpu_both["mhz"]) == cpu["mhz_aperf"]


@pytest.mark.parametrize("model", SKEWED_MODELS)
def test_counters_of_every_cpu_and_mode_agree_with_the_truth(model):
    simulation = Simulation(model, skew=True)
    user, both = simulation.truth()["cpus"], simulation.truth(kernel=True)["cpus"]
    kernel = [{"instructions": whole["instructions"] - part["instructions"]}
              for whole, part in zip(both, user)]
    cases = [
        (user, "instructions", perf.HARDWARE, perf.INSTRUCTIONS, perf.EXCLUDE_KERNEL),
        (kernel, "instructions", perf.HARDWARE, perf.INSTRUCTIONS, perf.EXCLUDE_USER),
        (both, "instructions", perf.HARDWARE, perf.INSTRUCTIONS, 0),
        (user, "cycles", perf.HARDWARE, perf.CYCLES, perf.EXCLUDE_KERNEL),
        (user, "ref_cycles", perf.HARDWARE, perf.REF_CYCLES, perf.EXCLUDE_KERNEL),
        (user, "branch_misses", perf.HARDWARE, perf.BRANCH_MISSES, perf.EXCLUDE_KERNEL),
        (both, "cycles", "msr", perf.APERF, 0),
        (both, "ref_cycles", "msr", perf.MPERF, 0),
        (both, "tsc", "msr", perf.TSC, 0),
        (both, "page_faults", perf.SOFTWARE, perf.PAGE_FAULTS, 0),
        (both, "context_switches", perf.SOFTWARE, perf.CONTEXT_SWITCHES, 0),
    ]
    batches = [[(kind, config, cpu, bits) for cpu in range(len(user))]
               for _, _, kind, config, bits in cases]
    for (truth, name, *_), rates in zip(cases, measure(simulation, *batches)):
        # A count is whole, so a tenth of a second can lack one.
        assert rates == pytest.approx([cpu[name] for cpu in truth], rel=1e-3, abs=10), name


@pytest.mark.parametrize("model, precision, weights", [
    ("spr", "flops_dp", {0x01C7: 1, 0x04C7: 2, 0x10C7: 4, 0x40C7: 8}),
    ("icx-small", "flops_sp", {0x02C7: 1, 0x08C7: 4, 0x20C7: 8, 0x80C7: 16}),
    ("snb", "flops_dp", {0x8010: 1, 0x1010: 2, 0x0211: 4}),
    ("zen4", "flops", {0x1F03: 1}),
])
def test_flop_events_add_up_to_the_truth(model, precision, weights):
    simulation = Simulation(model, skew=True)
    (rates,) = measure(simulation, [(perf.RAW, config, 5, 0) for config in weights])
    flops = sum(rate * weight for rate, weight in zip(rates, weights.values()))
    assert flops == close_to(simulation.truth()["cpus"][5][precision])


def test_truth_and_memory_traffic_leave_out_offline_cpus():
    simulation = Simulation("icx-small", skew=True, offline="2,4-5")
    truth = simulation.truth()
    assert [cpu["cpu"] for cpu in truth["cpus"]] == [0, 1, 3, *range(6, 16)]
    assert truth["node"]["flops"] == pytest.approx(sum(cpu["flops"] for cpu in truth["cpus"]))
    batches = [[(f"uncore_imc_{box}", 0x3F04, cpu, 0) for box in range(12)] for cpu in (0, 6)]
    measured = [64 * sum(rates) for rates in measure(simulation, *batches)]
    assert measured == close_to([socket["mem_bytes"] for socket in truth["sockets"]])


def test_a_throttled_socket_alone_is_slow():
    sockets = Simulation("icx-small", throttle=1).truth()["sockets"]
    assert [socket["mhz"] for socket in sockets] == pytest.approx([2000, 800])
    refused = run(Simulation("skl", throttle=1).command("true"))
    assert (refused.returncode, refused.stderr) == (125, "simnode: this model has no socket 1\n")


def test_the_hostname_changes_only_inside():
    outside = os.uname().nodename
    assert run(Simulation("skl", hostname="node7").command("uname", "-n")).stdout == "node7\n"
    assert os.uname().nodename == outside


def test_a_socket_without_online_cpus_has_no_truth_and_no_pmus():
    simulation = Simulation("zen4", offline="96-191,288-383")
    assert [socket["socket"] for socket in simulation.truth()["sockets"]] == [0]
    masks = output_of(simulation.command("sh", "-c", f"cat {perf.PMUS}/amd_umc_*/cpumask"))
    assert masks.split() == ["0"] * 12


COUNT_ON_REQUEST = """
import sys
from rigs.perf_events import *
fd = open_event(HARDWARE, INSTRUCTIONS)
print("open", flush=True)
for line in sys.stdin:
    print(*read_words(fd), flush=True)
"""


def test_counts_are_exact_across_steps(tmp_path):
    simulation = Simulation("icx-small", state_dir=tmp_path)
    with start(simulation.command(sys.executable, "-c", COUNT_ON_REQUEST)) as process:
        def read():
            print(file=process.stdin, flush=True)
            return [int(word) for word in process.stdout.readline().split()]

        assert process.stdout.readline() == "open\n"
        before = simulation.totals()
        earliest = time.monotonic_ns()
        up = simulation.step(3)
        assert earliest <= up <= time.monotonic_ns()
        down = int(output_of([PROGRAM, "step", tmp_path, "0.5"]))
        back = simulation.step(1)
        count, _, running = read()
        calls = simulation.totals() - before

    work_ns = running + (3 - 1) * (down - up) + (0.5 - 1) * (back - down)
    assert count == pytest.approx(3 * work_ns, abs=2)
    assert (before.open, calls.read, calls.syscalls) == (1, 1, 1)


def test_rates_after_a_step_agree_with_the_truth(tmp_path):
    simulation = Simulation("icx-small", skew=True, state_dir=tmp_path)
    events = [(perf.RAW, 0xC0, 1, 0), (perf.RAW, 0x3C, 1, 0), ("uncore_imc_0", 0x0F04, 0, 0),
              ("power", 2, 0, 0)]
    with start(simulation.command(sys.executable, "-m", "rigs.rate_probe")) as process:
        def rates():
            print(json.dumps(events), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        before = rates()
        simulation.step(2)
        after = rates()

    assert [new / old for new, old in zip(after, before)] == close_to([2, 1, 2, 1.3])
    truth = simulation.truth(kernel=True, factor=2)
    cpu, socket = truth["cpus"][1], truth["sockets"][0]
    assert after == close_to([cpu["instructions"], cpu["cycles"], socket["mem_read_bytes"] / 64 / 8,
                              socket["watts_pkg"] * 2**32])


def test_log_names_what_each_open_counts(tmp_path):
    simulation = Simulation("icx-small", log=tmp_path / "log", state_dir=tmp_path)
    measure(simulation, [(perf.RAW, 0x05C7, 3, perf.EXCLUDE_KERNEL), (perf.RAW, 0xEE, 3, 0)])
    assert [(record["config"], record["cpu"], record["attr"], record["counts"])
            for record in simulation.opens()] == [
        ("0x5c7", 3, "exclude_kernel", "dp_scalar+dp_128"), ("0xee", 3, "", "")]
    assert simulation.totals().unknown_opens == 1


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_signals_reach_the_command_and_its_status_comes_back(number):
    script = (f"import signal, sys; signal.signal({number:d}, lambda *_: sys.exit(7));"
              "print(flush=True); sys.stdin.read()")
    with start(Simulation("icx-small").command(sys.executable, "-c", script)) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(60) == 7


@pytest.mark.parametrize("arguments, message", [
    ("icx-small", "either --truth or"),
    ("icx-small --offline 0 -- true", "CPU 0 cannot"),
    ("icx-small --offline 16 -- true", "CPUs 0-15"),
    ("icx-small --offline 1;2 --truth", "such as 1,4-7"),
    ("icx-small --kernel -- true", "go with --truth"),
    ("icx-small --truth --factor nan", "load factor"),
    ("icx-small -- /no/such/program", "/no/such/program"),
    ("step /no/such/folder 2", "/no/such/folder"),
])
def test_mistakes_are_explained(arguments, message):
    result = run([PROGRAM, *arguments.split()])
    assert result.returncode == 125 and message in result.stderr


def test_sanitized_programs_count_and_still_report_faults(tmp_path):
    program = tmp_path / "probe"
    output_of(["cc", "-fsanitize=address,undefined", "-pthread", "-o", program,
               RIGS / "sanitized_probe.c"])
    simulation = Simulation("icx-small", skew=True)
    expected = simulation.truth(kernel=True)["cpus"][3]["instructions"]
    assert float(output_of(simulation.command(program))) == close_to(expected)
    assert "AddressSanitizer: SEGV" in run(simulation.command(program, "0x10")).stderr


def test_an_ordinary_user_needs_no_privileges():
    """Root runs it as nobody, from a copy, as the repository may be closed to others."""
    identity = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copytree(RIGS, folder / "tests/rigs")
        shim = shutil.copy(host.probe().shim, folder)
        output_of(["chmod", "-R", "a+rwX", folder])
        command = [sys.executable, "rigs/simnode/simnode", "icx-small", "--state-dir", folder, "--",
                   *CHECKS, *PORTABLE]
        checks = output_of(command, cwd=folder / "tests", **identity,
                           env={"PATH": os.defpath, "SIMNODE_SHIM": shim})
    assert checks.split() == list(PORTABLE)
