"""The short, seeded run of each fuzz target."""
import re
import sys

import pytest

from support.programs import BUILD, REPOSITORY, run

FOLDER = REPOSITORY / 'tests/fuzz'
TARGETS = sorted(path.stem.removeprefix('fuzz_') for path in FOLDER.glob('fuzz_*.c'))


@pytest.mark.parametrize('target', TARGETS)
def test_nothing_is_found(target):
    said = run(sys.executable, '-B', FOLDER / 'run.py', BUILD / 'fuzz', 0, target, timeout=600)
    assert int(re.search(r'Done (\d+) runs', said.stdout)[1]) >= 300
