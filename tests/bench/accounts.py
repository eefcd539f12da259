"""How much of an array of short tasks reaches Prometheus, at full length."""
from pathlib import Path

from bench.row import Row, at_most
from support.job_array import accounted_shares


def measure(folder: Path) -> list[Row]:
    return [Row(f'300 tasks of 25 s with a restart: error of an account\'s `{name}`', '%',
                [100 * abs(share - 1)], goal=at_most(3), rig='simnode')
            for name, share in accounted_shares(folder, speed=1).items()]
