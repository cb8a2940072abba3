"""The build backend for pip: it builds libbcjoin with the project's own configure, and packs it with the package.

A wheel links to the MPI and the other libraries of the machine that built it.
"""

import base64
import hashlib
import os
import re
import shutil
import subprocess
import sysconfig
import tarfile
import tempfile
import zipfile
from pathlib import Path

_PROJECT = Path(__file__).resolve().parents[1]
_SOURCES = (
    "Makefile.am README.md bcjoin.pc.in bench configure.ac docs extra.am include jobs pyproject.toml python src tests"
)
_METADATA = """Metadata-Version: 2.1
Name: bcjoin
Version: {version}
Summary: Spark's joins, native and on MPI
Requires-Python: >=3.10
Provides-Extra: pyspark
Requires-Dist: pyspark[connect]==4.1.*; extra == "pyspark"
"""


def _version() -> str:
    return str(re.findall(r"AC_INIT\(\[bcjoin\], \[(.*?)\]", (_PROJECT / "configure.ac").read_text())[0])


def _copy_sources(folder: Path) -> None:
    """A tree that has been configured in place cannot be built elsewhere, so a clean copy is."""
    built = shutil.ignore_patterns("*.o", "*.lo", ".deps", ".libs", ".dirstamp", "__pycache__")
    (folder / "build-aux").mkdir(parents=True)
    for name in _SOURCES.split():
        if (_PROJECT / name).is_dir():
            shutil.copytree(_PROJECT / name, folder / name, ignore=built)
        else:
            shutil.copy2(_PROJECT / name, folder)


def _build_library() -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        _copy_sources(Path(folder))
        make = ["make", f"-j{len(os.sched_getaffinity(0))}"]
        for command in (["autoreconf", "-i"], ["./configure"], [*make, "library"]):
            subprocess.run(command, cwd=folder, check=True)
        return Path(folder, ".libs/libbcjoin.so").read_bytes()


def _record(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}\n"


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    package, info = _PROJECT / "python", f"bcjoin-{_version()}.dist-info"
    tag = "py3-none-" + re.sub(r"[-.]", "_", sysconfig.get_platform())
    paths = [*package.glob("bcjoin/**/*.py"), package / "bcjoin/py.typed"]
    files = {str(path.relative_to(package)): path.read_bytes() for path in sorted(paths)}
    files["bcjoin/libbcjoin.so"] = _build_library()
    files[f"{info}/METADATA"] = _METADATA.format(version=_version()).encode()
    files[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nGenerator: bcjoin\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    files[f"{info}/entry_points.txt"] = b"[console_scripts]\nbcjoin-submit = bcjoin.submit:main\n"
    files[f"{info}/RECORD"] = ("".join(_record(*file) for file in files.items()) + f"{info}/RECORD,,\n").encode()
    name = f"bcjoin-{_version()}-{tag}.whl"
    with zipfile.ZipFile(Path(wheel_directory, name), "w", zipfile.ZIP_DEFLATED) as wheel:
        for path, data in files.items():
            wheel.writestr(path, data)
    return name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    stem = f"bcjoin-{_version()}"
    with (
        tempfile.TemporaryDirectory() as folder,
        tarfile.open(Path(sdist_directory, f"{stem}.tar.gz"), "w:gz") as archive,
    ):
        _copy_sources(Path(folder))
        Path(folder, "PKG-INFO").write_text(_METADATA.format(version=_version()))
        archive.add(folder, stem)
    return f"{stem}.tar.gz"
