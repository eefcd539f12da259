"""A real one-node Slurm: tests/rigs/slurmnode."""
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

import pytest

from support.programs import PATIENCE_SECONDS, REPOSITORY, Command, Word, run, wait_for, words

needs_slurm = pytest.mark.skipif(not os.access('/sys/fs/cgroup/cpuset/cgroup.procs', os.W_OK),
                                 reason='the Slurm rig needs root and cgroup v1')


class Slurm:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        observer, node = ((folder / f'{name}.pid').read_text().strip()
                          for name in ('observer', 'node'))
        # Launchers. The first sees the node's cgroups from the host's network and process ids.
        self.observer: Command = ['nsenter', f'--target={observer}', '--mount']
        self._inside: Command = ['nsenter', f'--target={node}', '--mount', '--net', '--uts',
                                 f'--pid=/proc/{node}/ns/pid_for_children', f'--wdns={folder}']

    def run(self, *command: Word) -> str:
        return run(*self._inside, *command, env={'SLURM_CONF': self.folder / 'slurm.conf'}).stdout

    def submit(self, script: str, uid: int, tasks: int = 1) -> str:
        """Starts a job with a CPU for each task, and returns its id."""
        return self.run('sbatch', '--parsable', f'--ntasks={tasks}', f'--uid={uid}',
                        f'--gid={uid}', f'--output={os.devnull}', '--wrap', script).strip()

    def node_state(self) -> str:
        return self.run('sinfo', '--noheader', '--format=%T').strip()

    def wait_until_idle(self) -> None:
        wait_for('an idle node', lambda: self.node_state() == 'idle')


@contextmanager
def slurm(folder: Path, **settings: Word) -> Iterator[Slurm]:
    """Everyone must be able to read the folder. The settings are added to slurm.conf."""
    (folder / 'extra.conf').write_text(''.join(f'{k}={v}\n' for k, v in settings.items()))
    process = subprocess.Popen(words([REPOSITORY / 'tests/rigs/slurmnode', folder]),
                               stdin=subprocess.PIPE)
    try:
        wait_for('Slurm', lambda: process.poll() is not None or (folder / 'started').exists())
        assert process.poll() is None, f'the rig exited with {process.returncode}'
        node = Slurm(folder)
        node.wait_until_idle()
        yield node
    finally:
        process.communicate(timeout=PATIENCE_SECONDS)
        for log in sorted(folder.glob('*.log')):
            print(f'{log.name}:\n{log.read_text()}')  # pytest shows it with a failure
