"""What a user does with a fresh copy of the sources."""
import os
import shutil

import pytest

from support.metrics import Metrics
from support.programs import REPOSITORY, run

BUILD_SECONDS = 900
ONCE = ['--once', '--interval', '250ms']


@pytest.fixture
def checkout(tmp_path):
    """The files that a commit would hold, in a folder whose name needs quoting."""
    folder = tmp_path / 'fresh copy'
    names = run('git', '-C', REPOSITORY, 'ls-files', '-z', '--cached', '--others',
                '--exclude-standard').stdout.split('\0')
    for name in filter(lambda name: (REPOSITORY / name).is_file(), names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(REPOSITORY / name, folder / name)
    return folder


def test_plain_cmake_installs_a_tree_that_runs_elsewhere(checkout, tmp_path):
    build, prefix, moved = tmp_path / 'build', tmp_path / 'prefix', tmp_path / 'moved'
    shutil.rmtree(checkout / 'tests')
    run('cmake', '-S', checkout, '-B', build, '-DBUILD_TESTING=OFF', timeout=BUILD_SECONDS)
    assert '-Werror' not in (build / 'compile_commands.json').read_text()
    run('cmake', '--build', build, '-j', len(os.sched_getaffinity(0)), timeout=BUILD_SECONDS)
    run('cmake', '--install', build, '--prefix', prefix)
    shutil.rmtree(checkout)
    shutil.rmtree(build)
    prefix.rename(moved)

    assert 'FAULTS' in run(moved / 'bin/hpmon', 'groups').stdout
    page = Metrics(run(moved / 'bin/hpmon', 'agent', *ONCE, '--groups', 'FAULTS').stdout)
    assert page.value('hpmon_build_info') == 1 and page.states('FAULTS')
    run(moved / 'bin/hpmon-perfctr', '--help')
    libraries = run('ldd', moved / 'bin/hpmon-perfctr').stdout
    assert 'libcurl' not in libraries and 'libmicrohttpd' not in libraries


def test_dev_run_and_dev_demo(checkout):
    def dev(command):
        return run(checkout / 'dev', command, *ONCE, env={'HPMON_BUILD': ''}, timeout=BUILD_SECONDS)

    page = Metrics(dev('run').stdout)
    assert page.value('hpmon_build_info') == 1
    assert 'simulated=' not in page.text

    demo = dev('demo')
    page = Metrics(demo.stdout)
    assert 'SIMULATED' in demo.stderr
    assert all(('simulated', 'true') in labels for _, labels in page.series)
    assert len(page.by('cpu', 'hpmon_cpu_flops_per_second')) == 224
