"""What a release would upload: a source distribution from a clone with stray files, and a wheel from that alone."""

import pathlib
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest

ROOT = pathlib.Path(__file__).parents[3]
STRAYS = ["token", "eval/token", "bindings/python/token", "bindings/python/src/nograd/token", "bindings/python/LICENSE.token"]


def build(project: pathlib.Path, target: str) -> pathlib.Path:
    subprocess.run([sys.executable, "-m", "hatchling", "build", "--target", target], cwd=project, check=True, capture_output=True)
    (artifact,) = (project / "dist").iterdir()
    return artifact


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory: pytest.TempPathFactory) -> pathlib.Path:
    clone, folder = tmp_path_factory.mktemp("clone"), tmp_path_factory.mktemp("unpacked")
    for name in subprocess.check_output(["git", "ls-files", "-z", "-co", "--exclude-standard"], cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file() and "testdata" not in name:
            (clone / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, clone / name)
    subprocess.run(["git", "init", "--quiet"], cwd=clone, check=True)
    subprocess.run(["git", "add", "."], cwd=clone, check=True)
    for name in STRAYS:
        (clone / name).write_text("a stray secret")
    with tarfile.open(build(clone / "bindings/python", "sdist")) as archive:
        archive.extractall(folder, filter="data")
    (project,) = folder.iterdir()
    return project


def test_a_source_distribution_has_only_tracked_files(unpacked: pathlib.Path) -> None:
    assert [path for path in unpacked.rglob("*") if path.is_file() and path.read_bytes() == b"a stray secret"] == []
    assert (unpacked / "go/go.mod").is_file()
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        build(unpacked, "sdist")
    assert b"needs git and a clone" in refusal.value.stderr


def test_a_wheel_has_its_licence_and_a_true_tag(unpacked: pathlib.Path, tmp_path: pathlib.Path) -> None:
    project = shutil.copytree(unpacked, tmp_path / "project")
    (project / "src/nograd/token").write_text("a stray secret")
    wheel = build(project, "wheel")
    with zipfile.ZipFile(wheel) as archive:
        files = {re.sub(r"^nograd-[\d.]+\.", "", name): archive.read(name) for name in archive.namelist()}
    assert files["dist-info/licenses/LICENSE"] == (ROOT / "LICENSE").read_bytes()
    assert b"License-File: LICENSE" in files["dist-info/METADATA"]
    assert {"nograd/__init__.py", "nograd/py.typed"} <= files.keys() and "nograd/token" not in files
    if sys.platform == "linux":
        binaries = files["nograd/libnograd.so"] + files["data/scripts/nograd"]
        needed = max(17, *(int(minor) for minor in re.findall(rb"\0GLIBC_2\.(\d+)", binaries)))
        assert f"-py3-none-manylinux_2_{needed}_" in wheel.name
