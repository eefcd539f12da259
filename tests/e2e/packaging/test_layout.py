"""The linter of folder sizes and of names that are defined twice."""
import subprocess
import sys

import pytest

from support.programs import REPOSITORY


def findings(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    result = subprocess.run([sys.executable, REPOSITORY / 'tools/check_layout.py', root],
                            capture_output=True, text=True)
    assert bool(result.returncode) == bool(result.stderr)
    return result.stderr


@pytest.mark.parametrize('text, found', [
    ('struct twin {\n    int a;\n};\n', 'type twin'),
    ('typedef int twin(void);\n', 'type twin'),
    ('typedef VECTOR(int) twin;\n', 'type twin'),
    ('const char *twin(int a,\n    int b)\n{\n}\n', 'function twin'),
    ('static int twin(void)\n{\n}\n\nint main(void)\n{\n}\n', ''),
    ('struct twin;\nint twin(void);\n/* struct twin { */\n', ''),
])
def test_a_name_is_defined_once(tmp_path, text, found):
    said = findings(tmp_path, {'agent/a.c': text, 'common/b.c': text})
    assert f'{found} is defined in agent/a.c and common/b.c' in said if found else not said


def test_a_folder_fits_on_a_screen(tmp_path):
    assert not findings(tmp_path, {f'agent/{number}.c': '' for number in range(25)})
    assert 'agent: 30 source files' in findings(tmp_path, {f'agent/{n}.h': '' for n in range(5)})
