"""Reads the report of `hpmon doctor --json`."""
import json


class Report:
    def __init__(self, text: str) -> None:
        report = json.loads(text)
        self.status: int = report['exit_status']
        self.checks = {check['check']: check for check in report['checks']}
        self.groups = {group['group']: group for group in report['groups']}

    def blamed(self, result: str = 'problem') -> list[str]:
        return [name for name, check in self.checks.items() if check['result'] == result]

    def advice(self, check: str) -> str:
        """Message and remedy, joined as in the agent's log."""
        return f"{self.checks[check]['message']}; {self.checks[check]['remedy']}"
