"""Reads the tables that hpmon-perfctr prints."""


class Tables:
    """All rows of all tables, by their first cell and the column's heading."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.headings: list[list[str]] = []
        self.rows: dict[str, dict[str, str]] = {}
        rules = 0  # a table has three: above and below its headings, and at its end
        for line in text.splitlines():
            if line.startswith('+-'):
                rules += 1
            elif line.startswith('|'):
                cells = [cell.strip() for cell in line.strip('|').split('|')]
                if rules % 3 == 1:
                    self.headings.append(cells)
                else:
                    assert len(cells) == len(self.headings[-1]), line
                    self.rows[cells[0]] = dict(zip(self.headings[-1], cells))

    def __repr__(self) -> str:
        return self.text

    def value(self, row: str, cpu: int) -> float:
        assert row in self.rows, self.text
        return float(self.rows[row][f'HWThread {cpu}'])

    def of_gpu(self, row: str, gpu: int) -> float:
        assert row in self.rows, self.text
        return float(self.rows[row][f'GPU {gpu}'])

    def statistic(self, row: str, column: str) -> float:
        assert f'{row} STAT' in self.rows, self.text
        return float(self.rows[f'{row} STAT'][column])


def regions(text: str) -> dict[str, Tables]:
    """The blocks of marker mode, by what follows "Region " in their headings."""
    return {part.split('\n')[0]: Tables(part) for part in text.split('\nRegion ')[1:]}
