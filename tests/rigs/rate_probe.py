"""Counts events for the tests of simnode: `python3 -m rigs.rate_probe`.

For each line of input, a JSON list of [PMU or type, config, CPU, attr bits], it prints the rates.
"""
import json
import resource
import sys

from .perf_events import open_event, pmu, rates

if __name__ == "__main__":
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    for line in sys.stdin:
        fds = [open_event(pmu(kind) if isinstance(kind, str) else kind, config, cpu=cpu, bits=bits)
               for kind, config, cpu, bits in json.loads(line)]
        print(json.dumps(rates(fds, seconds=0.1)), flush=True)
