"""Puts the C library and the command in a wheel, and their tracked sources in a source distribution."""

import fnmatch
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path, PurePosixPath
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import platform_tags

LIBRARY = "libnograd" + {"darwin": ".dylib", "win32": ".dll"}.get(sys.platform, ".so")
CUDA_LIBRARY = "libnograd-cuda.so"
COMMAND = "nograd" + (".exe" if sys.platform == "win32" else "")

NOT_FOR_THE_BUILD = (".*", "*_test.go", "testdata", "bindings", "docs")
OLDEST_MACOS = "12.0"  # that Go 1.26 runs on
OLDEST_GLIBC = 17  # Installers know no older 2.x on most processors.

# The libraries that a manylinux or musllinux wheel may count on, as far as Go and a C compiler ask for them.
SYSTEM_LIBRARY = re.compile(r"(lib(c|dl|m|pthread|resolv|rt)|ld-linux[\w-]*|libc\.musl-\w+)\.so(\.\d+)?")


def output(*command: str, cwd: Path | None = None) -> str:
    return os.fsdecode(subprocess.check_output(command, cwd=cwd, env=os.environ | {"LC_ALL": "C"}))


def tracked_sources(module: Path) -> dict[str, str]:
    """Returns each file's place in a source distribution. Any other file of a checkout may be private."""
    if not (module / ".git").exists() or not shutil.which("git"):
        raise RuntimeError("a source distribution holds only the files that git tracks, so building one needs git and a clone")
    places = {}
    for name in output("git", "ls-files", "-z", cwd=module).split("\0")[:-1]:
        path = PurePosixPath(name)
        if path.is_relative_to("bindings/python"):
            places[str(module / name)] = str(path.relative_to("bindings/python"))
        elif not any(fnmatch.filter(path.parts, pattern) for pattern in NOT_FOR_THE_BUILD):
            places[str(module / name)] = f"go/{name}"
    return places


def linux_tag(binaries: list[str]) -> str:
    """Returns the tag of the oldest systems that have all that the binaries ask for."""
    native = sysconfig.get_platform().replace("-", "_")
    tables = output("readelf", "--wide", "--dynamic", "--version-info", *binaries)
    if not all(SYSTEM_LIBRARY.fullmatch(name) for name in re.findall(r"\(NEEDED\).*\[(.+)\]", tables)):
        return native  # No portable tag is true of a library that needs, say, CUDA's.
    versions = re.findall(r"Name: GLIBC_(\S+)", tables)
    if not versions or not all(version.startswith("2.") for version in versions):
        # musl has no versions, and glibc's named features have no number. The newest tag of this system is then the safe one.
        return next((tag for tag in platform_tags() if not tag.startswith("linux_")), native)
    minor = max(OLDEST_GLIBC, *(int(version.split(".")[1]) for version in versions))
    return f"manylinux_2_{minor}_{native.removeprefix('linux_')}"


def platform_tag(binaries: list[str]) -> str:
    if sys.platform == "linux":
        return linux_tag(binaries)
    if sys.platform == "darwin":  # Python's own tag may say universal2, or an older system than Go's.
        return f"macosx_{OLDEST_MACOS.replace('.', '_')}_{platform.machine()}"
    return sysconfig.get_platform().replace("-", "_").replace(".", "_")


class GoBuild(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        here = Path(self.root)
        module = here / "go" if (here / "go").is_dir() else here.parents[1]  # The first is in a source distribution.
        self.scratch = tempfile.TemporaryDirectory()
        if self.target_name == "sdist":
            build_data["force_include"] = tracked_sources(module)
            return
        if not shutil.which("go"):
            raise RuntimeError("building nograd needs Go 1.26 or later on the PATH, and a C compiler; a wheel needs neither")
        library = str(here / "src/nograd" / LIBRARY) if version == "editable" else f"{self.scratch.name}/{LIBRARY}"
        command = f"{self.scratch.name}/{COMMAND}"
        build = ["go", "build", "-buildvcs=false", "-trimpath", "-ldflags=-s -w"]
        env = os.environ | {"MACOSX_DEPLOYMENT_TARGET": OLDEST_MACOS}
        subprocess.run([*build, "-buildmode=c-shared", "-o", library, "./cmd/libnograd"], cwd=module, env=env, check=True)
        subprocess.run([*build, "-o", command, "./cmd/nograd"], cwd=module, env=env, check=True)
        build_data["force_include"][library] = f"nograd/{LIBRARY}"
        build_data["shared_scripts"][command] = COMMAND
        build_data["pure_python"] = False
        binaries = [library, command]
        with_cuda = str(Path(library).with_name(CUDA_LIBRARY))
        if sys.platform == "linux" and self.build_with_cuda(module, with_cuda):
            build_data["force_include"][with_cuda] = f"nograd/{CUDA_LIBRARY}"
            binaries.append(with_cuda)
        build_data["tag"] = "py3-none-" + platform_tag(binaries)

    def build_with_cuda(self, module: Path, library: str) -> bool:
        """With no toolkit, or one that does not serve, the package is for the CPU alone."""
        if not shutil.which("bash"):
            return False
        command = ["bash", "gpu/build-library.sh", library, "-trimpath", "-ldflags=-s -w"]
        result = subprocess.run(command, cwd=module, capture_output=True, text=True, check=False)
        if result.returncode:
            self.app.display_info(f"nograd is built without CUDA: {result.stderr.strip()}")
        return not result.returncode

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
