"""Runs the fuzz targets of a build tree; see README.md."""
import argparse
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from seeds import SEEDS

# A parser that needs more than this for one input of a few kilobytes is at fault.
LIMITS = ['-max_len=8192', '-timeout=25', '-rss_limit_mb=1024', '-malloc_limit_mb=256']
SEEDED_RUNS = {'config': 5000, 'messages': 20000, 'strings': 1500}
SEEDED_RUNS_OF_OTHERS = 300


def write_seeds(target: str, folder: Path) -> Path:
    """Returns a dictionary of their words."""
    seeds = list(SEEDS[target]())
    (folder / 'seeds').mkdir()
    for number, seed in enumerate(seeds):
        (folder / 'seeds' / str(number)).write_text(seed)
    words = set(re.findall(r'[A-Za-z]\w{2,40}', ' '.join(seeds), re.ASCII))
    (folder / 'words').write_text(''.join(f'"{word}"\n' for word in sorted(words)) + '"\\x0c"\n')
    return folder / 'words'


def run(tree: Path, target: str, seconds: int) -> bool:
    results = tree / 'results' / target
    (results / 'corpus').mkdir(parents=True, exist_ok=True)
    log = results / 'log'
    with tempfile.TemporaryDirectory() as folder, log.open('w') as output:
        if seconds:
            mode = [f'-max_total_time={seconds}', str(results / 'corpus')]
        else:
            mode = ['-seed=1', f'-runs={SEEDED_RUNS.get(target, SEEDED_RUNS_OF_OTHERS)}']
        words = write_seeds(target, Path(folder))
        status = subprocess.call(
            [tree / 'bin' / f'fuzz_{target}', *LIMITS, '-close_fd_mask=3', f'-dict={words}',
             f'-artifact_prefix={results}/', *mode, f'{folder}/seeds'],
            stdout=output, stderr=output, env={**os.environ, 'TMPDIR': folder})
    lines = log.read_text(errors='replace').splitlines()
    print(f'{target}:', '\n'.join(['FAILED', *lines[-80:]]) if status else lines[-1], flush=True)
    return status == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('tree', type=Path)
    parser.add_argument('seconds', type=int, help='for each target; 0 is the short, seeded run')
    parser.add_argument('targets', nargs='*')
    arguments = parser.parse_args()
    for target in set(arguments.targets) - set(SEEDS):
        parser.error(f'there is no target {target}; there are {", ".join(SEEDS)}')
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda target: run(arguments.tree, target, arguments.seconds),
                               arguments.targets or SEEDS))
    return 0 if all(passed) else 1


if __name__ == '__main__':
    sys.exit(main())
