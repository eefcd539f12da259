"""A marker's start and stop on the emulated arm64 CPU."""
from pathlib import Path

from support.marker_cost import COST_RUNS, pair_costs, run_marked


def pair_instructions(folder: Path) -> dict[str, list[float]]:
    """User-mode instructions of a pair: with 'user reads', 'alternating' and 'system calls'.

    The folder must be empty, and the arm64 build must have the target `marked`.
    """
    run_marked(folder, COST_RUNS)
    return pair_costs(folder)
