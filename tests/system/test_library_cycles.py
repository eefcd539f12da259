"""cc-metric-collector sets the library up and tears it down for every set in every interval."""
import pytest

from rigs.simnode import Simulation
from support.library import LIBRARY
from support.programs import BIN, cpu_wide, run


def assert_no_leak(launcher, cycles, events):
    # What a thread's cache holds would count as in use.
    output = run(*launcher, 'env', 'GLIBC_TUNABLES=glibc.malloc.tcache_count=0',
                 BIN / 'collect_cycles', LIBRARY, cycles, events, timeout=600).stdout
    figures = {name: float(value) for name, value in map(str.split, output.splitlines())}
    assert figures['seconds'] > 0
    assert figures['descriptors_late'] == figures['descriptors_early']
    # The least that a cycle could leak is 32 bytes. Padding varies a little.
    assert figures['bytes_late'] - figures['bytes_early'] < 4 * cycles
    return figures


@pytest.mark.parametrize('cycles, scope', [(10_000, ''), (1000, '0')], ids=['CPUs', 'process'])
def test_on_this_kernel(cycles, scope):
    assert_no_leak([*cpu_wide(), 'env', f'LIKWID_PERF_PID={scope}'], cycles, 'PAGE_FAULTS:SW0')


def test_with_core_and_memory_counters():
    assert assert_no_leak(Simulation('hsx').command(), 100, 'MEM')['count'] > 0
