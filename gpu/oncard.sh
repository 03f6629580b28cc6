#!/usr/bin/env bash
# The script "run" of the bundle that test.sh packs: the tests on a card, then the
# benchmarks, and then PyTorch's and JAX's if $PYTHON or python3 has them. Arguments go to the tests.
set -euo pipefail
cd "$(dirname "$0")"

readonly python=${PYTHON:-python3}

# NVRTC comes from a toolkit, or else from the wheel that PyTorch installs.
NOGRAD_NVRTC_PATH=$("$python" -c 'import sys; print(":".join(sys.path))' 2>/dev/null) || true
export NOGRAD_NVRTC_PATH

nvidia-smi --query-gpu=name,driver_version,memory.total --format=csv || true

printf '\n== Tests\n'
./gpu.test -test.timeout 60m "$@"

printf '\n== Benchmarks\n'
./nograd bench --device cuda
./gpu.test -test.run '^$' -test.bench . -test.benchtime 300ms

printf '\n== PyTorch\n'
if "$python" -c 'import torch, yaml' 2>/dev/null; then
	"$python" bench/torch_gpu.py
else
	echo "$python lacks PyTorch or PyYAML; skipped"
fi

printf '\n== JAX\n'
if "$python" -c 'import jax' 2>/dev/null; then
	"$python" bench/jax_gpu.py
else
	echo "$python lacks JAX; skipped"
fi
