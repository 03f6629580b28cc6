"""Measures nograd beside its peers, and rewrites every figure in docs/performance.md.

    python bench/compare/run.py FOLDER [PART...]

FOLDER holds Fashion-MNIST's four gzipped IDX files. The parts are jobs, fronts, methods, learning and losses; by default all run.
It needs Linux, Go, a C compiler and the packages in requirements.txt. It takes about a quarter of an hour on an idle machine.
"""

import os
import pathlib
import re
import subprocess
import sys
import tempfile

import losses
import page
from losses import HERE, ONE_CORE, ROOT


def machine() -> str:
    name = re.search(r"model name\s*: (.*)", pathlib.Path("/proc/cpuinfo").read_text())
    return f"The machine is {name[1] if name else 'unnamed'}, with {len(os.sched_getaffinity(0))} cores.\n"


def main(folder: str, *parts: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        binary, library = f"{scratch}/nograd", f"{scratch}/libnograd.so"
        subprocess.run(["go", "build", "-o", binary, "./cmd/nograd"], cwd=ROOT, check=True)
        subprocess.run(["go", "build", "-buildmode=c-shared", "-o", library, "./cmd/libnograd"], cwd=ROOT, check=True)
        path = [str(ROOT / "bindings/python/src"), *filter(None, [os.environ.get("PYTHONPATH")])]
        env = os.environ | {"NOGRAD_LIBRARY": library, "PYTHONPATH": os.pathsep.join(path)}
        commands = {
            "jobs": [*ONE_CORE, sys.executable, str(HERE / "jobs.py")],
            "fronts": [*ONE_CORE, sys.executable, str(HERE / "fronts.py")],
            "methods": [*ONE_CORE, sys.executable, str(HERE / "methods.py")],
            "learning": [sys.executable, str(HERE / "learn.py"), binary, folder],
        }
        for part in parts or (*commands, "losses"):
            if part == "losses":
                sections = losses.sections(binary, pathlib.Path(scratch))
            else:
                sections = {part: subprocess.check_output(commands[part], env=env, encoding="utf-8")}
            page.rewrite(ROOT / "docs/performance.md", sections | {"machine": machine()})


if __name__ == "__main__":
    main(*sys.argv[1:])
