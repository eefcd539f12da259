"""The group files of Debian's likwid package, as a user who has them would feed them to hpmon."""
import re

import pytest

from rigs.simnode import Simulation
from support.agent import write_config
from support.programs import HPMON, REPOSITORY, run

GROUPS = REPOSITORY / 'build/likwid-groups'
FILES_IN_DEBIAN_12 = 717
MODELS = {'sandybridgeEP': 'snb', 'ivybridgeEP': 'ivb', 'haswellEP': 'hsx', 'broadwellEP': 'bdx',
          'skylakeX': 'skx', 'CLX': 'clx', 'ICX': 'icx-small', 'zen2': 'zen2', 'zen3': 'zen3'}
EXPLAIN_EACH = 'for file; do echo "@@ $file"; "$0" groups "$file" || true; done 2>&1'

pytestmark = pytest.mark.skipif(not GROUPS.is_dir(), reason='./dev test-system unpacks the files')


def test_every_file_parses(tmp_path):
    parsed = 0
    for folder in sorted(GROUPS.iterdir()):
        config = write_config(tmp_path, group_paths=[folder])
        result = run(HPMON, 'groups', '--config', config)
        # A file hides the built-in group of its name. One that fails is left out, with a warning.
        listed = set(re.findall(r'^  (\S+)', result.stdout.upper(), re.MULTILINE))
        names = [path.stem.upper() for path in folder.glob('*.txt')]
        assert (result.stderr, [name for name in names if name not in listed]) == ('', [])
        parsed += len(names)
    assert parsed >= FILES_IN_DEBIAN_12


def unresolved(report):
    """The events that draw a warning, or that no counter can take. The models have fewer instances
    of a unit than the files name and only some energy domains, and perf has no temperatures."""
    if '\nEvents:\n' not in report:
        return {report.strip()}
    rows = [line.split() for line in report.split('\nEvents:\n')[1].split('\n\n')[0].splitlines()]
    usable = {name for counter, name, *mark in rows if not mark or counter[:3] in ('PWR', 'TMP')}
    return {name for _, name, *mark in rows
            if name not in usable or (mark and f': {name}: ' in report)}


def explain(model, files):
    output = run(*Simulation(model).command('sh', '-c', EXPLAIN_EACH, HPMON, *files),
                 timeout=600).stdout
    reports = output.split('@@ ')[1:]
    assert len(reports) == len(files)
    return [unresolved(report) for report in reports]


def test_an_unknown_name_counter_or_option_is_noticed(tmp_path):
    lines = ['PMC0 INSTR_RETIRED_ANY', 'PMC0 NO_SUCH_EVENT', 'NOBOX0 INSTR_RETIRED_ANY',
             'PMC0:NO_SUCH_OPTION INSTR_RETIRED_ANY']
    files = [tmp_path / f'{number}.txt' for number in range(len(lines))]
    for file, line in zip(files, lines):
        file.write_text(f'EVENTSET\n{line}\n')
    assert [len(names) for names in explain('icx-small', files)] == [0, 1, 1, 1]


def test_nearly_all_groups_of_the_cluster_cpus_resolve_every_event(tmp_path):
    results = []
    for cpu, model in MODELS.items():
        (tmp_path / cpu).mkdir()
        for file in (GROUPS / cpu).glob('*.txt'):
            # With SMT on, such a group would be turned away before its events are looked at.
            text = file.read_bytes().replace(b'REQUIRE_NOHT', b'#')
            (tmp_path / cpu / file.name).write_bytes(text)
        files = sorted((tmp_path / cpu).iterdir())
        missing = explain(model, files)
        print(f'{cpu}: {missing.count(set())} of {len(files)} resolve',
              {file.stem: names for file, names in zip(files, missing) if names})
        assert files
        results += missing
    assert results.count(set()) >= 0.95 * len(results)
