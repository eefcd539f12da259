"""Debian's kernels, each with an initramfs that holds the PMU drivers. They are made once."""
from __future__ import annotations

import getpass
import lzma
import re
import shutil
import subprocess
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path

CACHE = Path(__file__).resolve().parents[3] / "build/x86vm"
META_PACKAGES = {"6.1": "linux-image-amd64", "6.12": "linux-image-6.12-amd64"}
MODULES = {
    "boot": ("virtio_pci", "9pnet_virtio", "9p", "overlay"),
    "drivers": ("msr", "rapl", "amd_uncore", "intel_uncore", "intel_cstate", "intel_rapl_msr",
                "tcp_diag"),
}


def download(series: str, work: Path) -> Path:
    listing = subprocess.check_output(["apt-cache", "depends", META_PACKAGES[series]], text=True)
    package = re.search(rf"linux-image-{re.escape(series)}\.\S+", listing)
    if not package:
        raise OSError(f"apt knows no Linux {series}; the rig needs Debian 12")
    subprocess.run(["apt-get", "-qq", "-o", f"APT::Sandbox::User={getpass.getuser()}", "download",
                    package[0]], cwd=work, check=True)
    subprocess.run(["dpkg-deb", "-x", next(work.glob("*.deb")), work / "package"], check=True)
    return work / "package"


def uncompressed(image: Path) -> bytes:
    """QEMU boots the kernel inside, which spares the guest seconds of unpacking."""
    data = image.read_bytes()
    payload_offset, payload_length = (int.from_bytes(data[at:at + 4], "little")
                                      for at in (0x248, 0x24C))
    start = (data[0x1F1] + 1) * 512 + payload_offset
    payload = data[start:start + payload_length - 4]  # its size follows it
    program = "xz" if payload.startswith(b"\xfd7zXZ") else "zstd"
    return subprocess.check_output([program, "-dc"], input=payload)


def copy_module(name: str, files: dict[str, Path], folder: Path) -> Iterator[str]:
    """Yields the names to load, in order. A module without a file is built in."""
    target = folder / f"{name}.ko"
    if name not in files or target.exists():
        return
    data = files[name].read_bytes()
    target.write_bytes(lzma.decompress(data) if files[name].suffix == ".xz" else data)
    # Checking a module's types takes longer than all else that it does here.
    subprocess.run(["objcopy", "--remove-section=.BTF", target], check=True)
    for needed in re.findall(rb"\0depends=([^\0]*)", target.read_bytes())[0].decode().split(","):
        yield from copy_module(needed.replace("-", "_"), files, folder)
    yield name


def copy_modules(package: Path, folder: Path) -> None:
    files = {path.name.split(".")[0].replace("-", "_"): path for path in package.rglob("*.ko*")}
    folder.mkdir()
    for stage, names in MODULES.items():
        order = [module for name in names for module in copy_module(name, files, folder)]
        (folder / stage).write_text("".join(f"{module}\n" for module in order))


def prepare(series: str) -> Path:
    """Returns a folder with `vmlinux` and `modules`."""
    target = CACHE / f"linux-{series}-{zlib.crc32(repr(MODULES).encode()):08x}"
    if not target.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as name:
            package, made = download(series, Path(name)), Path(name, "made")
            made.mkdir()
            (made / "vmlinux").write_bytes(uncompressed(next(package.glob("boot/vmlinuz*"))))
            copy_modules(package, made / "modules")
            if not target.exists():  # another run may have got there first
                made.rename(target)
    return target


def write_initramfs(kernel: Path, work: Path) -> Path:
    root, archive = work / "initramfs", work / "initramfs.cpio"
    shutil.copytree(kernel / "modules", root / "modules")
    for folder in ("bin", "lower", "layer", "root"):
        (root / folder).mkdir()
    shutil.copy("/bin/busybox", root / "bin")
    shutil.copy(Path(__file__).with_name("guest") / "init", root)
    names = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
    subprocess.run(["cpio", "--quiet", "-o", "-H", "newc", "-O", archive], cwd=root, input=names,
                   text=True, check=True)
    return archive
