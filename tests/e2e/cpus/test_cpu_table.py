"""docs/reference/cpus.md says what the product does today."""
import sys

from support.programs import HPMON, REPOSITORY, run


def test_the_table_of_cpus_is_current(tmp_path):
    run(sys.executable, '-B', REPOSITORY / 'tools/cpu_table.py', HPMON, '--output',
        tmp_path / 'cpus.md', timeout=600)
    page = (REPOSITORY / 'docs/reference/cpus.md').read_text()
    assert page == (tmp_path / 'cpus.md').read_text(), 'run ./dev docs'
