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
