"""simnode's hybrids: each type of core has its own PMU, CPUs, encodings and counters."""
import errno
import sys

import pytest

from rigs import perf_events as perf
from rigs.simnode import Simulation
from rigs.test_simnode import close_to, measure, output_of

LARGE_CPU, SMALL_CPU = 1, 8


def test_each_pmu_lists_its_online_cpus():
    files = [f"/sys/bus/event_source/devices/cpu_{kind}/cpus" for kind in ("core", "atom")]
    simulation = Simulation("adl", offline="11")
    assert output_of(simulation.command("cat", *files)).split() == ["0-7", "8-10"]
    assert [cpu["cpu"] for cpu in simulation.truth()["cpus"] if cpu["efficient"]] == [8, 9, 10]


def test_one_code_means_another_thing_on_each_type():
    simulation = Simulation("mtl", skew=True)
    cpus = simulation.truth(kernel=True)["cpus"]
    (rates,) = measure(simulation, [("cpu_core", 0x01C7, LARGE_CPU, 0),
                                    ("cpu_atom", 0x01C7, SMALL_CPU, 0),
                                    (perf.HARDWARE, perf.INSTRUCTIONS, SMALL_CPU, 0)])
    assert rates == close_to([cpus[LARGE_CPU]["dp_scalar"], cpus[SMALL_CPU]["sp_scalar"],
                              cpus[SMALL_CPU]["instructions"]])


@pytest.mark.parametrize("pmu, cpu", [("cpu_core", SMALL_CPU), ("cpu_atom", LARGE_CPU)])
def test_a_pmu_refuses_the_other_cpus(pmu, cpu):
    script = f"from rigs.perf_events import *; print(open_event(pmu({pmu!r}), 0xC0, cpu={cpu}))"
    assert int(output_of(Simulation("adl").command(sys.executable, "-c", script))) == -errno.ENOENT
