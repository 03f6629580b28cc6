#!/usr/bin/env bash
# Tests the Python and Julia packages as their users get them. It needs Go and a C compiler, and
# installs Python's tools, PyTorch and Julia with micromamba, outside the checkout.
set -euo pipefail
cd "$(dirname "$0")"

readonly cache=${XDG_CACHE_HOME:-${HOME:-/tmp}/.cache}/nograd-bindings
export PYTHONDONTWRITEBYTECODE=1

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# provide installs packages into a folder of the cache, once.
provide() {
	local prefix=$cache/$1
	[[ $(cat "$prefix/installed" 2>/dev/null) != "${*:2}" ]] || return 0
	rm -rf "$prefix"
	micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${@:2}"
	echo "${*:2}" >"$prefix/installed"
}

provide python python=3.12 pip hatchling numpy pytest mypy pandas arviz pytorch-cpu onnx onnxruntime onnxscript
provide oldest python=3.10 pip numpy pytest arviz
provide julia julia
[[ ${1:-} != install ]] || exit 0

export CUDA_HOME=$scratch # which holds no toolkit; gpu/test.sh tests the packages beside one
python=$cache/python/bin/python
"$python" -m mypy --strict --allow-any-generics --ignore-missing-imports --follow-imports=silent --config-file python/pyproject.toml --cache-dir "$scratch/mypy" python/src python/hatch_build.py
"$python" -m pip wheel --quiet --no-deps --no-build-isolation --no-index --wheel-dir "$scratch" ./python
"$python" -m venv --system-site-packages --without-pip "$scratch/venv"
"$scratch/venv/bin/python" -m pip install --quiet --no-deps --no-index "$scratch"/nograd-*.whl
"$scratch/venv/bin/python" -m pytest --quiet -p no:cacheprovider python/tests

# The oldest Python that the package names.
oldest=$cache/oldest/bin/python
"$oldest" -m pip install --quiet --no-deps --no-index --target "$scratch/oldest" "$scratch"/nograd-*.whl
PYTHONPATH=$scratch/oldest XDG_CACHE_HOME=$scratch "$oldest" -m pytest --quiet -p no:cacheprovider python/tests/test_arviz.py

NOGRAD_LIBRARY=$(echo "$scratch"/venv/lib/python3.12/site-packages/nograd/libnograd.*)
export NOGRAD_LIBRARY JULIA_DEPOT_PATH=$scratch/depot:
"$cache/julia/bin/julia" julia/deps/build.jl
"$cache/julia/bin/julia" --threads 4 --project=julia julia/test/runtests.jl
