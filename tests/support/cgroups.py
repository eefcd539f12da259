"""Builds cgroup and /proc trees as batch systems do, for the agent's jobs.cgroup_root."""
import itertools
import shutil
from pathlib import Path
from typing import Optional

SCOPE = 'system.slice/slurmstepd.scope'
# What cgroup v2 keeps for a job, in the forms of the kernel's admin-guide/cgroup-v2.rst.
USAGE_FILES = {
    'cpu.stat': 'usage_usec 12500000\nuser_usec 12000000\nsystem_usec 500000\n',
    'memory.current': f'{1 << 30}\n', 'memory.peak': f'{2 << 30}\n', 'memory.max': f'{4 << 30}\n',
    'memory.stat': f'anon {1 << 30}\nfile 0\ninactive_file 0\nactive_file 0\n',
    'memory.events': 'low 0\nhigh 0\nmax 0\noom 0\noom_kill 0\n',
    'io.stat': '8:0 rbytes=4096 wbytes=8192 rios=1 wios=2 dbytes=0 dios=0\n',
    **{f'{resource}.pressure': 'some avg10=0.00 avg60=0.00 avg300=0.00 total=3000000\n'
                               'full avg10=0.00 avg60=0.00 avg300=0.00 total=1000000\n'
       for resource in ('cpu', 'memory', 'io')}}


def confine(folder: Path, pid: int, cpus: str) -> None:
    """Gives a real process a cpuset, in the folder's trees."""
    (folder / f'cgroup/{pid}').mkdir(parents=True)
    (folder / f'cgroup/{pid}/cpuset.cpus.effective').write_text(cpus)
    (folder / f'proc/{pid}').mkdir(parents=True)
    for name in 'status', 'stat':
        (folder / f'proc/{pid}/{name}').symlink_to(f'/proc/{pid}/{name}')
    (folder / f'proc/{pid}/cgroup').write_text(f'0::/{pid}/step\n')


class JobTrees:
    """A job appears and vanishes in one step, so that the agent never sees half of one."""

    def __init__(self, folder: Path) -> None:
        self.root, self.proc, self._aside = folder / 'cgroup', folder / 'proc', folder / 'aside'
        for path in self.root, self.proc, self._aside:
            path.mkdir()
        self._numbers = itertools.count(1000)

    def settings(self, **more: object) -> dict[str, object]:
        """The config's jobs section, with all series unless `metrics` says otherwise."""
        return {'cgroup_root': str(self.root), 'proc_root': str(self.proc), 'metrics': 'all',
                **more}

    def process(self, uid: int, command: str = 'work') -> str:
        """Returns its line for cgroup.procs. Its effective uid is root's, as if it were setuid."""
        pid = next(self._numbers)
        (self.proc / str(pid)).mkdir()
        (self.proc / f'{pid}/status').write_text(
            f'Name:\twork\nPid:\t{pid}\nUid:\t{uid}\t0\t0\t0\nGid:\t100\t100\t100\t100\n')
        (self.proc / f'{pid}/cmdline').write_text(command + '\0')
        return f'{pid}\n'

    def add(self, path: str, files: dict[str, str]) -> None:
        draft = self._aside / str(next(self._numbers))
        for name, text in {'cgroup.procs': '', **files}.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_text(text)
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        draft.rename(self.root / path)

    def remove(self, path: str) -> None:
        """The folder is kept aside, so that no new one gets its inode."""
        shutil.move(self.root / path, self._aside / str(next(self._numbers)))

    def slurm_v2_files(self, job: object, uid: int, cpus: Optional[str]) -> dict[str, str]:
        return {
            **({'cpuset.cpus.effective': cpus + '\n'} if cpus is not None else {}),
            'step_extern/slurm/cgroup.procs': self.process(0, f'slurmstepd: [{job}.extern]'),
            'step_extern/user/task_special/cgroup.procs': self.process(0, 'sleep'),
            'step_batch/slurm/cgroup.procs': self.process(0, f'slurmstepd: [{job}.batch]'),
            'step_batch/user/task_0/cgroup.procs': self.process(uid),
        }

    def start(self, job: int, cpus: Optional[str], uid: int = 0) -> None:
        """A job of Slurm on cgroup v2."""
        self.add(f'{SCOPE}/job_{job}', self.slurm_v2_files(job, uid, cpus))

    def task(self, job: int) -> int:
        """The pid of a new process whose cgroup is in such a job."""
        pid = int(self.process(0))
        (self.proc / f'{pid}/cgroup').write_text(f'0::/{SCOPE}/job_{job}/step_0/user/task_0\n')
        return pid

    def end(self, job: int) -> None:
        self.remove(f'{SCOPE}/job_{job}')
