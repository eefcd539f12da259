"""hpmon groups, hpmon check-config and mistakes on the command line."""
import re

import pytest

from rigs.simnode import Simulation
from support.programs import HPMON, run

SMALL = Simulation('icx-small')


@pytest.mark.parametrize('model', ['spr', 'icx-small', 'zen4'])
def test_groups_lists_what_the_cpu_has(model):
    listed = set(re.findall(r'\w+', run(*Simulation(model).command(HPMON, 'groups')).stdout))
    assert listed >= {'FLOPS_DP', 'MEM', 'ENERGY', 'BRANCH', 'CLOCK', 'CPI', 'SCHED', 'FAULTS'}


def test_groups_explains_one():
    text = run(*SMALL.command(HPMON, 'groups', 'BRANCH')).stdout
    assert 'BR_MISP_RETIRED_ALL_BRANCHES' in text and 'branch_misprediction_ratio' in text


@pytest.mark.parametrize('text, line, hint', [
    ('interval: 1s\ngrups: [MEM]\n', 2, 'groups'),
    ('\npack: [true]\n', 2, 'true'),
    ('pack: true\ninterval: 1s\npack: false\n', 3, 'pack'),
    ('interval: 10 parsecs\n', 1, '10s'),
    ('groups:\n  - MEM\n  - FLOPS_PD\n', 3, 'FLOPS_DP'),
    ('cpu_metrics:\n  - clock_herz\n', 2, 'clock_hertz'),
    ('pack: true\nlabels: {socket: a}\n', 2, 'socket'),
], ids=['unknown-key', 'wrong-type', 'duplicate', 'duration', 'group', 'metric', 'label'])
def test_a_bad_file_gets_a_place_and_a_hint(tmp_path, text, line, hint):
    config = tmp_path / 'bad.yaml'
    config.write_text(text)
    for command in ['check-config'], ['agent', '--once', '--config']:
        result = run(*SMALL.command(HPMON, *command, config), status=1)
        assert hint in result.stderr.partition(f'{config}:{line}:')[2], result.stderr
        assert result.stdout == ''


def test_a_missing_file_is_named(tmp_path):
    assert f'{tmp_path}/none' in run(HPMON, 'check-config', tmp_path / 'none', status=1).stderr


def test_a_bad_group_file_gets_a_place(tmp_path):
    (tmp_path / 'MINE.txt').write_text('SHORT Mine\n\nEVENTSET\nPMC0 NO_SUCH_EVENT\n')
    config = tmp_path / 'hpmon.yaml'
    config.write_text(f'groups: [MINE]\ngroup_paths: ["{tmp_path}"]\n')
    result = run(*SMALL.command('sh', '-c', '"$@" 2>&1; true', 'sh', HPMON, 'check-config', config))
    assert 'MINE.txt:4' in result.stdout and 'NO_SUCH_EVENT' in result.stdout


@pytest.mark.parametrize('arguments, hint', [
    (['agent', '--once', '--interval', 'soon'], '--interval'),
    (['agent', '--once', '--groups', 'FALTS'], 'FAULTS'),
    (['groups', 'FALTS'], 'FAULTS'),
])
def test_a_bad_argument_is_named(arguments, hint):
    assert hint in run(HPMON, *arguments, status=1).stderr
