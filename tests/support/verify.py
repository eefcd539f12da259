"""Reads what `hpmon verify --json` and the workload step_loops print."""
import json
from typing import Any


class Findings:
    def __init__(self, text: str) -> None:
        self.report: dict[str, Any] = json.loads(text)

    def of(self, metric: str) -> list[dict[str, Any]]:
        checks = [check for check in self.report['checks'] if check['metric'] == metric]
        assert checks, f'{metric} was not checked'
        return checks

    def results(self, metric: str) -> set[str]:
        return {check['result'] for check in self.of(metric)}


def assert_steps_match_claims(text: str) -> None:
    rows = {name: numbers for name, *numbers in map(str.split, text.splitlines())}
    assert set(rows) == {'plain', 'branchy'}
    for name, numbers in rows.items():
        assert numbers[:2] == numbers[2:], name
