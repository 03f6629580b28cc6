"""Builds the C library and the command with Go, and puts them in the wheel."""

import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

LIBRARY = "libnograd" + {"darwin": ".dylib", "win32": ".dll"}.get(sys.platform, ".so")
COMMAND = "nograd" + (".exe" if sys.platform == "win32" else "")


class GoBuild(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        here = Path(self.root)
        module = here / "go" if (here / "go").is_dir() else here.parents[1]  # The first is in a source distribution.
        self.scratch = tempfile.TemporaryDirectory()
        if self.target_name == "sdist":
            left_out = shutil.ignore_patterns(".*", "*_test.go", "testdata", "bindings", "docs", "build")
            build_data["force_include"][shutil.copytree(module, f"{self.scratch.name}/go", ignore=left_out)] = "go"
            return
        if not shutil.which("go"):
            raise RuntimeError("building nograd needs Go 1.26 or later on the PATH, and a C compiler; a wheel needs neither")
        library = str(here / "src/nograd" / LIBRARY) if version == "editable" else f"{self.scratch.name}/{LIBRARY}"
        command = f"{self.scratch.name}/{COMMAND}"
        build = ["go", "build", "-buildvcs=false", "-ldflags=-s -w"]
        subprocess.run([*build, "-buildmode=c-shared", "-o", library, "./cmd/libnograd"], cwd=module, check=True)
        subprocess.run([*build, "-o", command, "./cmd/nograd"], cwd=module, check=True)
        build_data["force_include"][library] = f"nograd/{LIBRARY}"
        build_data["shared_scripts"][command] = COMMAND
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_").replace(".", "_")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
