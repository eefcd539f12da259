"""The doctor on Debian's own kernel: each remedy that it gives removes the cause that it names."""
from support.agent import write_config
from support.doctor import Report
from support.guest import NOBODY, in_guest

PERFMON = f'{NOBODY} --inh-caps=+perfmon --ambient-caps=+perfmon'

# Level, launcher, the check to blame, and words of its remedy.
CASES = [
    (3, NOBODY, 'paranoid', 'paranoid=2` and grant CAP_PERFMON'),
    (3, PERFMON, 'paranoid', 'paranoid=2`, or run as root'),
    (3, '', None, ''),
    (2, NOBODY, 'capability', 'grant CAP_PERFMON'),
    (2, PERFMON, None, ''),
    (2, f'{PERFMON} block_perf', 'seccomp', 'SystemCallFilter'),
    (2, 'unshare -r', 'capability', 'outside the namespace'),
    (0, NOBODY, None, ''),
]


def test_permissions(tmp_path):
    write_config(tmp_path, groups=['CPI'])
    in_guest(tmp_path, '\n'.join(f'''
        echo {level} >/proc/sys/kernel/perf_event_paranoid
        {launcher} hpmon doctor --json --config hpmon.yaml >"$OUT/{number}.json" || true'''
                                 for number, (level, launcher, _, _) in enumerate(CASES)))
    for number, case in enumerate(CASES):
        check, remedy = case[2:]
        report = Report((tmp_path / f'{number}.json').read_text())
        assert report.blamed() == ([check] if check else []), case
        assert report.status == (4 if check else 0), case
        assert report.groups['CPI']['state'] == ('denied' if check else 'measuring'), case
        assert not check or remedy in report.advice(check), case
