"""Builds and runs the examples of docs/markers.md as they are typed there, on a simulated
Haswell-EP."""
import os
import re

import pytest

from rigs.simnode import Simulation
from support.library import PREFIX
from support.programs import REPOSITORY, run
from support.tables import regions

NODE = Simulation('hsx', skew=True)
BLOCKS = re.findall(r'^```(\w+)\n(.*?)^```', (REPOSITORY / 'docs/markers.md').read_text(),
                    re.MULTILINE | re.DOTALL)
SCRIPTS = [text for language, text in BLOCKS if language == 'sh']


def follow(name, folder):
    """A source names its file in its first line. The compiler runs outside the simulation."""
    source, = [text for _, text in BLOCKS if name in text.split('\n')[0].split()[:2]]
    script, = [text for text in SCRIPTS if f' {name} ' in text]
    *build, measure = script.splitlines()
    (folder / name).write_text(source)
    start = [f'cd {folder}', SCRIPTS[0]]
    path = {'PATH': f'{PREFIX}/bin:{os.environ["PATH"]}'}
    run('sh', '-ec', '\n'.join(start + build), env=path)
    result = run(*NODE.command('sh', '-ec', '\n'.join([*start, measure])), env=path)
    assert 'warning' not in result.stderr
    return result.stdout


def truth(cpu, key):
    return NODE.truth()['cpus'][cpu][key]


def test_c(tmp_path):
    """This is also the recipe of LIKWID's tutorial."""
    text = follow('triad.c', tmp_path)
    tables = regions(text)
    assert 'a[0] is 30\n' in text and list(tables) == ['fill, Group 1: L3', 'triad, Group 1: L3']
    triad = tables['triad, Group 1: L3']
    for cpu in range(4):
        assert triad.value('call count', cpu) == 10
        assert triad.value('CPI', cpu) == pytest.approx(1 / truth(cpu, 'ipc'), rel=0.01)
        bytes_moved = triad.value('L3 data volume [GBytes]', cpu) * 1e9
        assert bytes_moved / triad.value('INSTR_RETIRED_ANY', cpu) == pytest.approx(
            truth(cpu, 'l3_bytes') / truth(cpu, 'instructions'), rel=0.05)


def test_cpp(tmp_path):
    tables = regions(follow('sort.cpp', tmp_path))
    assert list(tables) == ['sort, Group 1: BRANCH', 'sort, Group 2: L2']
    for table in tables.values():
        assert table.value('call count', 0) == 1
        assert table.value('CPI', 0) == pytest.approx(1 / truth(0, 'ipc'), rel=0.01)


def test_fortran(tmp_path):
    text = follow('dot.f90', tmp_path)
    dot = regions(text)['dot, Group 1: L2']
    assert ' 2000000.0' in text and [dot.value('call count', cpu) for cpu in (0, 1)] == [1, 1]


def test_without_the_tool(tmp_path):
    metrics = dict(line.split(' = ') for line in follow('self.c', tmp_path).splitlines())
    cpis = [1 / cpu['ipc'] for cpu in NODE.truth()['cpus'] if cpu['ipc']]
    assert any(float(metrics['count: CPI']) == pytest.approx(cpi, rel=0.001) for cpi in cpis)
    assert float(metrics['count: Runtime (RDTSC) [s]']) > 0


def test_the_macros_need_no_library(tmp_path):
    source, = [text for _, text in BLOCKS if text.startswith('/* triad.c')]
    (tmp_path / 'triad.c').write_text(source)
    run('gcc', f'-I{PREFIX}/include', tmp_path / 'triad.c', '-o', tmp_path / 'triad')
    assert run(tmp_path / 'triad').stdout == 'a[0] is 30\n'
