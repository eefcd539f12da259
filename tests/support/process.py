"""What the real kernel says of a process, and ways to run one as somebody else."""
import os
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterator

import pytest

NOBODY = 65534
AS_NOBODY = ['setpriv', f'--reuid={NOBODY}', f'--regid={NOBODY}', '--clear-groups']

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason='only root can be other users')


@contextmanager
def public_folder() -> Iterator[Path]:
    """Everyone may read it, and its path is short enough for a socket's address."""
    with tempfile.TemporaryDirectory(prefix='hpmon.') as name:
        os.chmod(name, 0o755)
        yield Path(name)


def perf_descriptors(pid: int) -> int:
    count = 0
    for link in Path(f'/proc/{pid}/fd').iterdir():
        with suppress(FileNotFoundError):
            count += os.readlink(link) == 'anon_inode:[perf_event]'
    return count


def threads(pid: int) -> list[dict[str, str]]:
    """The fields of each thread's status file."""
    return [{key: value.strip() for key, _, value
             in (line.partition(':') for line in path.read_text().splitlines())}
            for path in Path(f'/proc/{pid}/task').glob('*/status')]
