"""The shim library, and what it finds out about the real machine."""
from __future__ import annotations

import ctypes
import os
import subprocess
import zlib
from pathlib import Path
from typing import NamedTuple

PACKAGE = Path(__file__).resolve().parent
BUILD_FOLDER = PACKAGE.parents[2] / "build" / "simnode"


class Host(NamedTuple):
    shim: Path
    tsc_mhz: int
    can_trap_cpuid: bool


def compiled_shim(package: Path = PACKAGE, folder: Path = BUILD_FOLDER) -> Path:
    sources = sorted((package / "shim").glob("*.[ch]"))
    digest = zlib.crc32(b"".join(source.read_bytes() for source in sources))
    library = folder / f"lib{package.name}-{digest:08x}.so"
    if not library.exists():
        folder.mkdir(parents=True, exist_ok=True)
        draft = library.with_suffix(f".{os.getpid()}")  # others may be compiling it too
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-pthread", "-o", draft,
                        *(source for source in sources if source.suffix == ".c"), "-ldl"],
                       check=True)
        draft.replace(library)
    return library


def probe() -> Host:
    prebuilt = os.environ.get("SIMNODE_SHIM")
    shim = Path(prebuilt).resolve() if prebuilt else compiled_shim()
    library = ctypes.CDLL(str(shim))
    return Host(shim, library.simnode_tsc_mhz(), bool(library.simnode_can_trap_cpuid()))
