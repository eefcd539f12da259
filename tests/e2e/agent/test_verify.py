"""hpmon verify where it must not succeed: no counters, or counts that ignore the code."""
import re
from pathlib import Path

import pytest

from rigs.simnode import Simulation
from support.programs import BIN, HPMON, run
from support.verify import Findings, assert_steps_match_claims

FAILED, INCOMPLETE = 1, 3


def verify(node, status=FAILED):
    return Findings(run(*node.command(HPMON, 'verify', '--json'), status=status).stdout)


def test_single_steps_confirm_the_integer_loops():
    assert_steps_match_claims(run(BIN / 'step_loops').stdout)


def test_without_a_pmu_it_says_so():
    pmus = Path('/sys/bus/event_source/devices').iterdir()
    if any(re.match('cpu|armv', pmu.name) for pmu in pmus):
        pytest.skip('this machine has a PMU')
    text = run(HPMON, 'verify', status=INCOMPLETE).stdout
    assert 'PMU' in text
    assert 'Result: incomplete (0 passed' in text
    report = Findings(run(HPMON, 'verify', '--json', status=INCOMPLETE).stdout).report
    assert (report['result'], report['checks']) == ('incomplete', [])
    assert report['reason'] in text


def test_counts_that_ignore_the_code_fail():
    node = Simulation('icx-small')
    findings = verify(node)
    assert findings.report['result'] == 'fail'
    truth = node.truth()['cpus'][0]
    (branches,) = findings.of('branches_per_instruction')
    assert branches['result'] == 'fail'
    share = truth['branches'] / truth['instructions']
    assert branches['measured'] == pytest.approx(share, rel=0.01)
    # An amount follows the time here, so any one check may pass by chance.
    for metric in 'dp_flops_per_second', 'sp_flops_per_second', 'flops_per_second':
        assert 'fail' in findings.results(metric)
    # The simulated memory is as busy without the work as with it.
    assert 'pass' not in findings.results('memory_bytes_per_second')


def test_each_width_of_this_cpu_is_run():
    flags = set(Path('/proc/cpuinfo').read_text().split())
    widths = ['scalar', '128-bit', *['256-bit'] * ('avx' in flags),
              *['512-bit'] * ('avx512f' in flags)]
    findings = verify(Simulation('zen4'))
    assert {check['kernel'] for check in findings.of('flops_per_second')} == {
        f'{precision} {width}{fused}' for precision in ('DP', 'SP') for width in widths
        for fused in ['', *[' FMA'] * ('fma' in flags)]}
    # This CPU counts only the sum of the precisions.
    (skipped,) = findings.of('dp_flops_per_second')
    assert (skipped['result'], skipped['measured']) == ('skipped', None)
    assert skipped['reason']


def test_each_core_type_of_a_hybrid_is_checked():
    checks = verify(Simulation('adl')).of('instructions_per_second')
    assert len({check['cpu'] for check in checks}) == 2
    assert all(check['measured'] > 0 for check in checks)


def test_an_ordinary_user_checks_all_but_the_memory():
    findings = verify(Simulation('icx-small', paranoid=2))
    (instructions,) = findings.of('instructions_per_second')
    assert instructions['per_task'] and instructions['measured'] > 0
    (memory,) = findings.of('memory_bytes_per_second')
    assert memory['result'] == 'blocked'
    assert 'perf_event_paranoid' in memory['remedy']


def test_nothing_allowed_is_not_success():
    findings = verify(Simulation('icx-small', paranoid=4), INCOMPLETE)
    assert findings.results('instructions_per_second') == {'blocked'}
    assert 'perf_event_paranoid' in findings.of('instructions_per_second')[0]['reason']
