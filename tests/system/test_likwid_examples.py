"""The examples of Debian's likwid package, built where they lie and run on our library. They are
under the GPL: this knows only their output, and keeps their text out of compilers' messages."""
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from rigs.simnode import Simulation
from support.library import PREFIX
from support.programs import REPOSITORY, run, words
from support.tables import Tables

DEBIAN = REPOSITORY / 'build/likwid-package'
NODE = Simulation('bdx', skew=True)  # each CPU has its own rates, and FLOPS_DP is asked for
ON_OUR_LIBRARY = ['env', f'LD_LIBRARY_PATH={PREFIX}/lib', 'OMP_WAIT_POLICY=passive']
SECONDS = 300

pytestmark = [pytest.mark.skipif(not DEBIAN.is_dir(), reason='./dev test-system unpacks the files'),
              pytest.mark.parametrize('built_for', ['hpmon', 'Debian'])]


def build(source, built_for, program):
    if built_for == 'hpmon':
        include, library, soname = PREFIX / 'include', PREFIX / 'lib', 'liblikwid.so.5.5'
    else:
        include, soname = DEBIAN / 'include', 'liblikwid.so.5.2'
        library = next(DEBIAN.glob(f'lib/*/{soname}')).parent
    compiler = ['gfortran'] if source.endswith('.F90') else [
        'cc', '-Werror=implicit-function-declaration', '-Werror=incompatible-pointer-types']
    # Debian's library needs Lua, which may not be installed.
    run(*compiler, '-O2', '-fopenmp', '-fno-diagnostics-show-caret', '-DLIKWID_PERFMON',
        f'-I{include}', DEBIAN / 'share/likwid/examples' / source, f'-L{library}', '-llikwid',
        '-lm', '-Wl,--allow-shlib-undefined', '-o', program)
    assert f'{soname} => {PREFIX}/lib/' in run(*ON_OUR_LIBRARY, 'ldd', program).stdout


def alone(program):
    result = run(*NODE.command(*ON_OUR_LIBRARY, program), timeout=SECONDS)
    assert result.stderr == ''
    return result.stdout


def under_perfctr(program):
    return run(*NODE.command(PREFIX / 'bin/likwid-perfctr', *'-C 0-1 -g L3 -m'.split(), program),
               timeout=SECONDS).stdout


def for_one_round(program):
    """The monitor takes its groups in turn until it is interrupted."""
    command = NODE.command(*ON_OUR_LIBRARY, 'timeout', '--foreground', '--signal=KILL',
                           str(SECONDS), 'stdbuf', '-oL', program)
    with subprocess.Popen(words(command), text=True, stdout=subprocess.PIPE) as process:
        output = ''
        for line in process.stdout:
            output += line
            if line.startswith('Power DRAM [W],cpu=7 '):
                process.send_signal(signal.SIGINT)
    assert process.returncode == 0
    return output


LAUNCHERS = {'C-markerAPI.c': under_perfctr, 'F-markerAPI.F90': under_perfctr,
             'C-likwidAPI.c': alone, 'monitoring.c': for_one_round}


@pytest.fixture(scope='module')
def output_of(tmp_path_factory):
    """They mostly sleep, one for 20 seconds, so all run at once."""
    runs = {}
    with ThreadPoolExecutor(2 * len(LAUNCHERS)) as pool:
        for source, launch in LAUNCHERS.items():
            for built_for in 'hpmon', 'Debian':
                program = tmp_path_factory.mktemp('example') / 'example'
                build(source, built_for, program)
                runs[source, built_for] = pool.submit(launch, program)
        yield lambda *key: runs[key].result()


@pytest.fixture(scope='module')
def truth():
    return NODE.truth()


def near(rate):
    """A busy host may come between a reading of the clock and one of the counters."""
    return pytest.approx(rate, rel=0.2)


def exactly(ratio):
    return pytest.approx(ratio, rel=1e-3)


def test_self_monitoring(built_for, output_of, truth, tmp_path):
    """It computes while the others, which `output_of` has started, sleep."""
    build('C-internalMarkerAPI.c', built_for, tmp_path / 'example')
    output, cpu = alone(tmp_path / 'example'), truth['cpus'][0]
    assert 'nan' not in output and '(null)' not in output

    # While the markers run, it asks the perfmon calls for their group and their counts.
    assert len(re.findall(r'finished measuring group FLOPS_DP\.', output)) == 3
    so_far = {name: float(count)
              for name, count in re.findall(r'^ *(\w+): +([\d.]+)$', output, re.M)}
    seconds = float(re.search(r'thread 0 finished.*\n.*runtime (\S+) s', output)[1])
    assert so_far['INSTR_RETIRED_ANY'] > 0.8 * seconds * cpu['instructions']
    assert so_far['INSTR_RETIRED_ANY'] / so_far['CPU_CLK_UNHALTED_CORE'] == exactly(cpu['ipc'])

    rows = [[cell.strip() for cell in line.split(' : ')] for line in output.splitlines()]
    found = {(row[1], row[2], row[4]): float(row[5]) for row in rows if row[0] == '0'}
    for region in 'Total', 'calc_flops', 'copy':
        for group in 'FLOPS_DP', 'L2', 'Custom':
            assert (found[region, group, 'INSTR_RETIRED_ANY']
                    / found[region, group, 'CPU_CLK_UNHALTED_CORE']) == exactly(cpu['ipc'])
    assert found['Total', 'FLOPS_DP', 'DP [MFLOP/s]'] == near(cpu['flops_dp'] / 1e6)
    assert found['Total', 'L2', 'L2 bandwidth [MBytes/s]'] == near(cpu['l2_bytes'] / 1e6)


@pytest.mark.parametrize('source, calls', [('C-markerAPI.c', 10), ('F-markerAPI.F90', 1)])
def test_markers(source, calls, built_for, output_of, truth):
    """Each call of the region sleeps for two seconds."""
    output = output_of(source, built_for)
    tables = Tables(output)
    assert 'Region example, Group 1: L3' in output
    assert output.count(f'The region was called {calls} times') == 2
    got = [float(count) for count in re.findall(r'^Event \d: (\S+)', output, re.M)]
    for number, cpu in enumerate(truth['cpus'][:2]):
        assert tables.value('call count', number) == calls
        assert tables.value('RDTSC Runtime [s]', number) > 1.99 * calls
        assert tables.value('CPI', number) == exactly(1 / cpu['ipc'])
        assert tables.value('L3 bandwidth [MBytes/s]', number) == near(cpu['l3_bytes'] / 1e6)
    printed = [pytest.approx(tables.value('INSTR_RETIRED_ANY', number), rel=1e-6) in got
               for number in (0, 1)]
    # The Fortran example's threads pass the same array, so one may print the other's counts.
    assert any(printed) if source.endswith('.F90') else all(printed)


def test_the_library(built_for, output_of, truth):
    """It measures two spans of two seconds, and then gives the totals."""
    output = output_of('C-likwidAPI.c', built_for)
    assert 'Broadwell' in output and 'with 16 CPUs' in output
    for event, quantity in ('L2_LINES_IN_ALL', 'l2_fills'), ('L2_TRANS_L2_WB', 'l2_writebacks'):
        rates = [cpu[quantity] for cpu in truth['cpus']]
        counts = [float(count) for count in re.findall(rf'{event}:\w+ at CPU \d+: (\S+)', output)]
        assert len(counts) == 3 * len(rates)
        for start, slept in (0, 2), (16, 2), (32, 4):
            seconds = counts[start] / rates[0]
            assert seconds > 0.8 * slept
            assert counts[start:start + 16] == near([rate * seconds for rate in rates])
        assert counts[32] == near(counts[0] + counts[16])


def test_monitoring(built_for, output_of, truth):
    """It watches the first thread of each core, with the groups L2, L3 and ENERGY."""
    lines = re.findall(r'^(.*),cpu=(\d+) (\S+)$', output_of('monitoring.c', built_for), re.M)
    found = {(name, int(cpu)): float(value) for name, cpu, value in lines}
    for number, cpu in enumerate(truth['cpus'][:8]):
        assert found['L2 bandwidth [MBytes/s]', number] == near(cpu['l2_bytes'] / 1e6)
        assert found['L3 bandwidth [MBytes/s]', number] == near(cpu['l3_bytes'] / 1e6)
        assert found['CPI', number] == exactly(1 / cpu['ipc'] if cpu['ipc'] else 0)
        socket = truth['sockets'][cpu['socket']]
        leads = number % 4 == 0
        assert found['Power [W]', number] == near(socket['watts_pkg'] * leads)
        assert found['Power DRAM [W]', number] == near(socket['watts_ram'] * leads)
