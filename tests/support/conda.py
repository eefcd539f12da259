"""Packages of conda-forge that are input to tests."""
import fcntl
import shutil
from pathlib import Path

import pytest

from support.checkout import BUILD_SECONDS
from support.programs import REPOSITORY, run


def conda_package(name: str, version: str, folder_name: str) -> Path:
    """Unpacks it, once, into a folder of `build`, and returns that."""
    folder = REPOSITORY / 'build' / folder_name
    folder.parent.mkdir(exist_ok=True)
    with open(f'{folder}.lock', 'w') as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not list(folder.glob(f'conda-meta/{name}-{version}*.json')):
            if not shutil.which('micromamba'):
                pytest.skip(f'install micromamba (see the Mamba manual) to fetch {name}')
            shutil.rmtree(folder, ignore_errors=True)
            run('micromamba', 'create', '-qy', '-p', folder, '-c', 'conda-forge',
                f'{name}={version}', timeout=BUILD_SECONDS)
    return folder
