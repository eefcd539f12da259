"""Reads Prometheus's text format."""
import re

SAMPLE = re.compile(r'([a-z_][A-Za-z0-9_]*)(?:\{(.*)\})? (\S+)')
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')

Labels = dict[str, str]


class Metrics:
    """One page of samples. A malformed line or a duplicated series fails the test."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.families: dict[str, list[tuple[Labels, float]]] = {}
        self.series: set[tuple[str, frozenset[tuple[str, str]]]] = set()
        for line in text.splitlines():
            if not line.startswith('#'):
                self._add(line)

    def _add(self, line: str) -> None:
        match = SAMPLE.fullmatch(line)
        assert match, f'not a sample: {line!r}'
        labels = dict(LABEL.findall(match[2] or ''))
        identity = match[1], frozenset(labels.items())
        assert identity not in self.series, f'duplicated series: {line}'
        self.series.add(identity)
        self.families.setdefault(match[1], []).append((labels, float(match[3])))

    def __repr__(self) -> str:
        return f'<{len(self.series)} series>'

    def select(self, name: str, **wanted: object) -> list[tuple[Labels, float]]:
        return [(labels, value) for labels, value in self.families.get(name, [])
                if all(labels.get(key) == str(text) for key, text in wanted.items())]

    def value(self, name: str, **wanted: object) -> float:
        """The value of the one series that matches."""
        found = self.select(name, **wanted)
        assert len(found) == 1, f'{len(found)} series match {name}{wanted}'
        return found[0][1]

    def by(self, label: str, name: str, **wanted: object) -> dict[int, float]:
        """A family's values by a numeric label, such as cpu or socket."""
        return {int(labels[label]): value for labels, value in self.select(name, **wanted)}

    def states(self, group: str) -> dict[str, float]:
        """How many CPUs the group has in each state that occurs."""
        return {labels['state']: cpus
                for labels, cpus in self.select('hpmon_group_cpus', group=group) if cpus}

    def coverage(self, group: str) -> float:
        return self.value('hpmon_group_coverage_ratio', group=group)

    @property
    def rotations(self) -> int:
        return int(self.value('hpmon_agent_rotations_total'))
