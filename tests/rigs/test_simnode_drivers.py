"""simnode's powercap zones, and machines that lack a driver."""
import json
import subprocess
import sys

import pytest

from rigs.simnode import Simulation
from rigs.simnode.simulation import PROGRAM

ZONE = "/sys/class/powercap/intel-rapl:"
PMUS = "/sys/bus/event_source/devices"

# Each reading lies between two instants, so that a busy host only widens the bounds.
READ_TWICE = """
import json, pathlib, sys, time
zone = pathlib.Path(sys.argv[1])
def reading():
    return time.monotonic(), int((zone / "energy_uj").read_text()), time.monotonic()
first = reading()
time.sleep(0.3)
print(json.dumps([(zone / "name").read_text(), int((zone / "max_energy_range_uj").read_text()),
                  first, reading()]))
"""


def run(simulation, *command):
    return subprocess.run(simulation.command(*command), capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("zone, name, socket, key, factor", [
    ("0", "package-0", 0, "watts_pkg", 1),
    ("1:0", "dram", 1, "watts_ram", 3),
])
def test_energy_follows_the_truth_across_a_wrap(zone, name, socket, key, factor):
    node = Simulation("unknown")
    step = f'"$0" "{PROGRAM}" step "$SIMNODE_DIR" {factor} >&2 && exec "$0" "$@"'
    result = run(node, "sh", "-c", step, sys.executable, "-c", READ_TWICE, ZONE + zone)
    found_name, range_uj, first, last = json.loads(result.stdout)
    assert found_name == f"{name}\n"
    assert last[1] < first[1] < range_uj
    watts = node.truth(factor=factor)["sockets"][socket][key]
    seconds = (last[1] + range_uj - first[1]) / 1e6 / watts
    assert last[0] - first[2] - 1e-6 <= seconds <= last[2] - first[0] + 1e-6


def test_unreadable_energy_is_refused_but_named():
    result = run(Simulation("unknown", unreadable_powercap=True), "env", "LC_ALL=C", "cat",
                 f"{ZONE}0/name", f"{ZONE}0/energy_uj")
    assert result.stdout == "package-0\n" and "Permission denied" in result.stderr


def test_a_missing_driver_takes_all_its_instances():
    node = Simulation("unknown", without="power,uncore_imc,powercap")
    assert run(node, "ls", PMUS).stdout.split() == ["cpu", "msr", "software"]
    assert "powercap" not in run(node, "ls", "/sys/class").stdout.split()


def test_a_driver_that_the_model_lacks_is_a_mistake():
    result = run(Simulation("unknown", without="uncore"), "true")
    assert result.returncode == 125 and "unknown has no uncore" in result.stderr


# The thread takes a second turn on a CPU with other shares, after a long first one.
TWO_TURNS = """
import os, sys, time
sys.path.insert(0, sys.argv[1])
from perf_events import *
slots = open_event(RAW, 0x400, pid=0, cpu=-1, bits=DISABLED, read_format=FORMAT_GROUP)
open_event(RAW, 0x8200, pid=0, cpu=-1, group=slots)
for cpu, seconds in (0, 1), (3, float(sys.argv[3])):
    os.sched_setaffinity(0, {cpu})
    before = read_words(slots)
    control(slots, ENABLE)
    time.sleep(seconds)
    if sys.argv[2] == "running":
        read_words(slots)
    control(slots, DISABLE)
after = read_words(slots)
print((after[2] - before[2]) / (after[1] - before[1]))
"""


@pytest.mark.parametrize("read, seconds, cpu", [("running", 0.1, 3), ("stopped", 0, 0)])
def test_top_down_shares_are_stale_unless_they_are_read_running(read, seconds, cpu):
    node = Simulation("icx-small", skew=True)
    shares = [truth["fe_bound_ratio"] for truth in node.truth(kernel=True)["cpus"]]
    assert abs(shares[0] - shares[3]) > 0.01
    result = run(node, sys.executable, "-c", TWO_TURNS, PROGRAM.parents[1], read, str(seconds))
    assert float(result.stdout) == pytest.approx(shares[cpu], abs=0.004)
