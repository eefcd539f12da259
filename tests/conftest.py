"""Rules for all Python tests."""
import os
from pathlib import Path
from typing import Any, Generator, List

import pytest

pytest.register_assert_rewrite('support')

# No test borrows counters from an agent that it has not started.
os.environ['HPMON_SOCKET'] = 'off'

SYSTEM_TESTS = Path(__file__).parent / 'system'

# Files go to the workers in order, so the longest must not be the last to start.
LONGEST_FIRST = [
    'test_x86_truth', 'test_x86_slurm', 'test_packages', 'test_x86_topdown', 'test_arm_lending',
    'test_package_service', 'test_slurm', 'test_fleet', 'test_fuzz', 'test_fresh_checkout',
    'test_costs', 'test_simnode', 'test_no_loss', 'test_gpus', 'test_job_series', 'test_cpu_table']


def pytest_addoption(parser: Any) -> None:
    parser.addoption('--every-machine', action='store_true',
                     help="run x86vm's tests on all of its machines, and not on a covering few")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: List[pytest.Item]) -> None:
    for item in items:
        if SYSTEM_TESTS in item.path.parents:
            item.add_marker('system')
    rank = {name: place for place, name in enumerate(LONGEST_FIRST)}
    items.sort(key=lambda item: rank.get(item.path.stem, len(rank)))


def fail_if_skipped(report: Any) -> None:
    if report.skipped and os.environ.get('HPMON_NO_SKIPS'):
        report.outcome = 'failed'
        report.longrepr = f'HPMON_NO_SKIPS is set, and this did not run: {report.longrepr}'
        vars(report).pop('wasxfail', None)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport() -> Generator[None, Any, None]:
    fail_if_skipped((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report() -> Generator[None, Any, None]:
    fail_if_skipped((yield).get_result())
