"""hpmon-perfctr for an ordinary user, on the kernel's real arm64 PMU driver."""
import pytest

from support.guest import NOBODY, in_guest
from support.tables import Tables

MILLION = 1_000_000


def test_threads_and_migration_are_counted_where_they_ran(tmp_path):
    # QEMU's CPUs share one instruction clock, so the program keeps one busy at a time.
    legs = f'1 {70 * MILLION} 2 {180 * MILLION} 1 {30 * MILLION}'
    result = in_guest(tmp_path, f'''
        echo 2 >/proc/sys/kernel/perf_event_paranoid
        for kind in threads migrate; do
            {NOBODY} hpmon-perfctr -c 0-2 -g INST_RETIRED:PMC0 count_across $kind {legs} \\
                >"$OUT/$kind.txt"
        done''', '--smp', 3)
    for kind in 'threads', 'migrate':
        tables = Tables((tmp_path / f'{kind}.txt').read_text())
        assert [tables.value('INST_RETIRED', cpu) for cpu in range(3)] == pytest.approx(
            [0, 100 * MILLION, 180 * MILLION], abs=2 * MILLION), kind
    assert result.stderr.count('counting only the command') == 2
    assert 'warning' not in result.stderr
