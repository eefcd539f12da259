"""The compatible prefix, and calling its library from a fresh Python process."""
import inspect
import json
import sys
import textwrap
from typing import Any, Callable, Mapping, Optional

from support.programs import BIN, Command, Word, run

PREFIX = BIN.parent / 'lib/hpmon/likwid'
LIBRARY = PREFIX / 'lib/liblikwid.so'

PRELUDE = '''
import ctypes, json, math, os, sys, time

class Library:
    def __init__(self):
        self.dll = ctypes.CDLL(sys.argv[1])

    def __getattr__(self, name):
        call = self.dll['perfmon_' + name]
        if name.endswith(('Result', 'Metric', 'TimeOfGroup')):
            call.restype = ctypes.c_double
        elif name.endswith(('Name', 'Short', 'Long')):
            call.restype = ctypes.c_char_p
        def with_texts(*arguments):
            result = call(*(a.encode() if isinstance(a, str) else a for a in arguments))
            return result.decode() if isinstance(result, bytes) else result
        return with_texts

    def init(self, cpus):
        return self.dll.perfmon_init(len(cpus), (ctypes.c_int * len(cpus))(*cpus))
'''


def call_library(script: Callable[..., Any], launcher: Command, *arguments: Any,
                 env: Optional[Mapping[str, Word]] = None) -> tuple[Any, str]:
    """Runs script(perfmon, *arguments), where perfmon.x() is perfmon_x(). The script sees PRELUDE's
    modules, and nothing else of its file. Returns its result and standard error."""
    program = (PRELUDE + textwrap.dedent(inspect.getsource(script))
               + f'print(json.dumps({script.__name__}(Library(), *{arguments!r})))')
    result = run(*launcher, sys.executable, '-c', program, LIBRARY, env=env)
    return json.loads(result.stdout), result.stderr
