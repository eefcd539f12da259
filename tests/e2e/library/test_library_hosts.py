"""The library in programs that close its descriptors, or that have a locale of their own."""
import ctypes
import math
import os
import sys
import time

import pytest

from rigs.simnode import Simulation
from support.gpus import StandIn
from support.groups import write_group
from support.library import call_library
from support.marked import read_regions, variables
from support.programs import BIN, PERFCTR, run

CPU = min(os.sched_getaffinity(0))
FAULTS = 'PAGE_FAULTS:SW0'


def close_under_perfmon(p, cpu, events, path):
    """Gives the numbers to a file. A read would move its offset, and a close make lseek fail."""
    import mmap

    def faults_of_an_interval():
        with mmap.mmap(-1, 1000 * mmap.PAGESIZE) as pages:
            p.startCounters()
            for page in range(1000):
                pages[page * mmap.PAGESIZE] = 1
            return p.stopCounters(), p.getLastResult(0, 0, 0)

    assert (p.init([cpu]), p.addEventSet(events), p.setupCounters(0)) == (0, 0, 0)
    p.startCounters()
    os.closerange(3, 100)
    own = [os.open(path, os.O_RDONLY) for _ in range(20)]
    lost = p.stopCounters(), p.getResult(0, 0, 0)
    again = faults_of_an_interval()
    p.finalize()
    return lost, again, [os.lseek(fd, 0, os.SEEK_CUR) for fd in own]


def test_perfmon_leaves_the_programs_files_alone_and_counts_again(tmp_path):
    trace = tmp_path / 'trace'
    (own := tmp_path / 'own').write_bytes(bytes(4096))
    (lost, again, offsets), said = call_library(
        close_under_perfmon,
        ['taskset', '-c', CPU, 'strace', '-o', trace, '-P', own, '-e', 'read,write,ioctl,close'],
        CPU, FAULTS, str(own), env={'LIKWID_PERF_PID': 0})
    assert lost[0] == -1 and math.isnan(lost[1]) and 'has closed the descriptors' in said
    assert again == [0, pytest.approx(1020, abs=20)]
    assert offsets == [0] * 20 and trace.read_text() == '+++ exited with 0 +++\n'


def close_under_markers(p, path):
    """The second thread's counter gets the number that the first one's had."""
    import threading

    def region(tag):
        p.dll.likwid_markerStartRegion(tag)
        p.dll.likwid_markerStopRegion(tag)

    def both():
        region(b'other')
        meeting.wait()
        meeting.wait()

    p.dll.likwid_markerInit()
    region(b'before')
    os.closerange(3, 100)
    own = [os.open(path, os.O_RDONLY) for _ in range(20 if path else 0)]
    meeting = threading.Barrier(2)
    threading.Thread(target=both).start()
    meeting.wait()
    region(b'after')
    meeting.wait()
    p.dll.likwid_markerClose()
    return [os.lseek(fd, 0, os.SEEK_CUR) for fd in own]


@pytest.mark.parametrize('own', [__file__, ''], ids=['by the program', 'by another thread'])
def test_markers_use_no_number_that_is_taken_again(tmp_path, own):
    offsets, said = call_library(close_under_markers, ['taskset', '-c', CPU], own,
                                 env=variables(tmp_path / 'regions', FAULTS, str(CPU)))
    assert not any(offsets) and 'has closed the descriptors' in said
    assert {tag: math.isnan(columns[CPU].events[0])
            for tag, columns in read_regions(tmp_path / 'regions').items()} == {
        'before-0': False, 'other-0': False, 'after-0': True}


def test_the_tool_blames_no_profiler_for_closed_descriptors():
    program = ('import ctypes, os, sys; dll = ctypes.CDLL(sys.argv[1]); dll.likwid_markerInit(); '
               'dll.likwid_markerStartRegion(b"a"); os.closerange(3, 100); '
               'dll.likwid_markerStopRegion(b"a"); dll.likwid_markerClose()')
    library = BIN.parent / 'lib/hpmon/likwid/lib/liblikwid.so.5.5'
    said = run(PERFCTR, '-C', CPU, '-g', FAULTS, '-m', sys.executable, '-c', program,
               library).stderr
    assert 'has closed the descriptors' in said and 'got no count' in said
    assert 'profiler' not in said


@pytest.fixture(scope='module')
def turkish(tmp_path_factory):
    """Its capital of i has a dot, and its numbers have a decimal comma."""
    folder = tmp_path_factory.mktemp('locales')
    run('localedef', '-i', 'tr_TR', '-f', 'ISO-8859-9', folder / 'tr')
    return {'LOCPATH': folder}


def describe(p, name, group):
    import locale
    locale.setlocale(locale.LC_ALL, name)
    lists = [ctypes.POINTER(ctypes.c_char_p)() for _ in range(3)]
    groups = p.getGroups(*map(ctypes.byref, lists))
    p.dll.get_cpuInfo.restype = ctypes.POINTER(ctypes.c_char_p * 8)
    facts = [lists[0][:groups], p.dll.get_cpuInfo().contents[7]]
    assert p.init([0]) == 0
    for text in group, 'divide', 'instr_retired_any:fixc0':
        added = p.addEventSet(text)
        assert added >= 0 and (p.setupCounters(added), p.startCounters()) == (0, 0)
        time.sleep(0.01)
        p.stopCounters()
        facts.append([p.getCounterName(added, e) for e in range(p.getNumberOfEvents(added))])
    p.dll.likwid_markerInit()
    p.dll.likwid_markerStartRegion(b'a')
    p.dll.likwid_markerStopRegion(b'a')
    p.dll.likwid_markerClose()
    assert p.dll.nvmon_init(1, ctypes.byref(ctypes.c_int(0))) == 0
    assert (p.dll.nvmon_addEventSet(b'util'), p.dll.nvmon_markerInit()) == (0, 0)
    return repr(facts), p.getMetric(0, 0, 0), locale.localeconv()['decimal_point']


def test_a_turkish_locale_changes_nothing(tmp_path, turkish):
    write_group(tmp_path, 'MINE', ['fixc0 instr_retired_any'], ['Part 1.5*FIXC0/fixc0*TIME/time'])
    path = tmp_path / 'regions'
    env = {**turkish, **variables(path, 'divide'), **StandIn(tmp_path).environment(),
           'LIKWID_NVMON_GPUS': 0, 'LIKWID_NVMON_EVENTS': 'util',
           'LIKWID_NVMON_FILEPATH': tmp_path / 'gpus'}
    (plain, said_plainly), (other, said) = (
        call_library(describe, Simulation('icx-small').command(), name, f'{tmp_path}/MINE.txt',
                     env=env) for name in ('C', 'tr'))
    assert other == [plain[0], pytest.approx(1.5), ','] and said == said_plainly
    assert 0 < read_regions(path)['a-0'][0].seconds
