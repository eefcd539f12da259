"""A simulated x86 server whose counters follow a known workload. See README.md."""
from .simulation import Simulation
from .state import Totals
from .truth import Scope, Truth

__all__ = ["Scope", "Simulation", "Totals", "Truth"]
