"""Builds and runs the manual's marker examples as they are typed there, on simulated Xeons."""
import os
import re

import pytest

from rigs.simnode import Simulation
from support.library import PREFIX
from support.manual import CODE_BLOCK
from support.programs import BIN, REPOSITORY, run
from support.tables import regions

NODE = Simulation('hsx', skew=True)
START = 'start/your-program.md'
GUIDE = 'guides/profiling.md'
REFERENCE = 'reference/library.md'


def block(page, pattern):
    """The one block of code on the page that matches."""
    blocks = CODE_BLOCK.findall((REPOSITORY / 'docs' / page).read_text())
    found, = [text for _, text in blocks if re.search(pattern, text)]
    return found


def source(page, name):
    """A source names its file in its first line."""
    return block(page, rf'^\S+ {name}\s')


def follow(page, name, folder, node=NODE, measure=None):
    """The compiler runs outside the simulation. `measure` replaces the page's last command."""
    *build, last = block(page, rf' {name} .*-llikwid').splitlines()
    (folder / name).write_text(source(page, name))
    start = [f'cd {folder}', block(page, '^prefix=')]
    path = {'PATH': f'{BIN}:{PREFIX}/bin:{os.environ["PATH"]}'}
    run('sh', '-ec', '\n'.join(start + build), env=path)
    result = run(*node.command('sh', '-ec', '\n'.join([*start, measure or last])), env=path)
    assert 'warning' not in result.stderr
    return result.stdout


def truth(cpu, key):
    return NODE.truth()['cpus'][cpu][key]


def test_flops_of_a_region(tmp_path):
    node = Simulation('icx-small', skew=True)
    triad = regions(follow(START, 'triad.c', tmp_path, node))['triad, Group 1: FLOPS_DP']
    for cpu, true in enumerate(node.truth()['cpus'][:2]):
        flops = triad.value('DP [MFLOP/s]', cpu) * 1e6 * triad.value('RDTSC Runtime [s]', cpu)
        assert flops / triad.value('INSTR_RETIRED_ANY', cpu) == pytest.approx(
            true['flops_dp'] / true['instructions'], rel=0.01)


def test_c(tmp_path):
    """This is also the recipe of LIKWID's tutorial."""
    text = follow(START, 'triad.c', tmp_path, measure=block(GUIDE, '^likwid-perfctr '))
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
    tables = regions(follow(GUIDE, 'sort.cpp', tmp_path))
    assert list(tables) == ['sort, Group 1: BRANCH', 'sort, Group 2: L2']
    for table in tables.values():
        assert table.value('call count', 0) == 1
        assert table.value('CPI', 0) == pytest.approx(1 / truth(0, 'ipc'), rel=0.01)


def test_fortran(tmp_path):
    text = follow(GUIDE, 'dot.f90', tmp_path)
    dot = regions(text)['dot, Group 1: L2']
    assert ' 2000000.0' in text and [dot.value('call count', cpu) for cpu in (0, 1)] == [1, 1]


def test_without_the_tool(tmp_path):
    text = follow(REFERENCE, 'self.c', tmp_path)
    metrics = dict(line.split(' = ') for line in text.splitlines())
    cpis = [1 / cpu['ipc'] for cpu in NODE.truth()['cpus'] if cpu['ipc']]
    assert any(float(metrics['count: CPI']) == pytest.approx(cpi, rel=0.001) for cpi in cpis)
    assert float(metrics['count: Runtime (RDTSC) [s]']) > 0


def test_the_macros_need_no_library(tmp_path):
    (tmp_path / 'triad.c').write_text(source(START, 'triad.c'))
    run('gcc', f'-I{PREFIX}/include', tmp_path / 'triad.c', '-o', tmp_path / 'triad')
    assert run(tmp_path / 'triad').stdout == 'a[0] is 30\n'
