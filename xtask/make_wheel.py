"""Write a wheel that installs a Ferry prefix into a virtual environment, where mpi4py finds it.

Usage: make_wheel.py PREFIX WHEEL SUMMARY
"""

import base64
import hashlib
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path


def contents(path: Path) -> bytes:
    """A file's bytes. A wheel has no links, and a copy of a library would have its own state."""
    if not (path.is_symlink() and path.parent.name == "lib"):
        return path.read_bytes()
    library = path.resolve()
    if path.suffix == ".so":  # a name for the linker
        return f"INPUT({library.name})\n".encode()
    with tempfile.TemporaryDirectory() as folder:  # a name for the loader
        stub = Path(folder, path.name)
        flags = f"-Wl,-soname,{path.name},-rpath,$ORIGIN,--no-as-needed"
        subprocess.run(["cc", "-shared", "-nostdlib", flags, library, "-o", stub], check=True)
        return stub.read_bytes()


def record(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
    return f"{name},sha256={digest},{len(data)}\n"


def main(prefix: Path, wheel: Path, summary: str) -> None:
    project, version, tag = wheel.stem.split("-", 2)
    data, info = f"{project}-{version}.data/data", f"{project}-{version}.dist-info"
    paths = sorted(path for path in prefix.rglob("*") if path.is_file())
    files = {f"{data}/{path.relative_to(prefix)}": contents(path) for path in paths}
    files[f"{info}/METADATA"] = (
        f"Metadata-Version: 2.1\nName: ferry-mpi\nVersion: {version}\nSummary: {summary}\n"
        "License: MIT OR Apache-2.0\n"
    ).encode()
    files[f"{info}/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: ferry\nRoot-Is-Purelib: false\nTag: {tag}\n"
    ).encode()
    records = "".join(record(*file) for file in files.items())
    files[f"{info}/RECORD"] = f"{records}{info}/RECORD,,\n".encode()
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, payload in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if name.startswith(f"{data}/bin/") else 0o100644) << 16
            archive.writestr(entry, payload, zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
