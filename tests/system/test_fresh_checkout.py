"""What a user does with a fresh copy of the sources."""
import os
import shutil

import pytest

from support.checkout import BUILD_SECONDS, MEASURE, faults_in, fresh_checkout
from support.metrics import Metrics
from support.programs import run

ONCE = ['--once', '--interval', '250ms']


@pytest.fixture
def checkout(tmp_path):
    return fresh_checkout(tmp_path)


def test_a_clone_installs_a_tree_that_runs_elsewhere(checkout, tmp_path):
    clone, build, prefix, moved = (tmp_path / name for name in ('clone', 'build', 'usr', 'moved'))
    run('git', 'clone', '-q', checkout.as_uri(), clone)
    shutil.rmtree(clone / 'tests')
    # Without the optimiser, for speed: the packages are built with it.
    run('cmake', '-S', clone, '-B', build, '-DBUILD_TESTING=OFF', '-DCMAKE_BUILD_TYPE=None',
        timeout=BUILD_SECONDS)
    assert '-Werror' not in (build / 'compile_commands.json').read_text()
    run('cmake', '--build', build, '-j', len(os.sched_getaffinity(0)), timeout=BUILD_SECONDS)
    run('cmake', '--install', build, '--prefix', prefix)
    for folder in checkout, clone, build:
        shutil.rmtree(folder)
    prefix.rename(moved)

    assert 'FAULTS' in run(moved / 'bin/hpmon', 'groups').stdout
    page = Metrics(run(moved / 'bin/hpmon', 'agent', *ONCE, '--groups', 'FAULTS').stdout)
    assert page.value('hpmon_build_info') == 1 and page.states('FAULTS')
    libraries = run('ldd', moved / 'bin/hpmon-perfctr').stdout
    assert not any(name in libraries for name in ('libcurl', 'libmicrohttpd', 'libsnappy'))

    said = run('bash', '-ec', f'''. /usr/share/modules/init/bash
        module use "$1/share/hpmon/modulefiles"; module load hpmon-likwid
        echo '#include <likwid.h>
            int main(void) {{ return likwid_getMajorVersion() != 5; }}' >"$1/a.c"
        cc "$1/a.c" -o "$1/a" -llikwid; "$1/a"; pkg-config --exists likwid
        command -v likwid-perfctr; {MEASURE}''', 'bash', moved).stdout
    assert said.startswith(f'{moved}/lib/hpmon/likwid/bin/likwid-perfctr\n')
    assert faults_in(said) > 0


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
