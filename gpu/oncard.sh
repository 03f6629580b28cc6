#!/usr/bin/env bash
# The script "run" of the bundle that test.sh packs: the tests on a card, then the
# benchmarks, and then PyTorch's if $PYTHON or python3 has it. Arguments go to the tests.
set -euo pipefail
cd "$(dirname "$0")"

readonly python=${PYTHON:-python3}

# NVRTC comes from a toolkit, or else from the wheel that PyTorch installs.
wheels=$("$python" -c 'import nvidia; print(list(nvidia.__path__)[0])' 2>/dev/null) || true
for dir in "${CUDA_HOME:-/usr/local/cuda}"/{lib64,lib} /usr/local/cuda-13*/lib64 "$wheels/cu13/lib"; do
	if [[ -e $dir/libnvrtc.so.13 ]]; then
		export LD_LIBRARY_PATH=$dir${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
		break
	fi
done

nvidia-smi --query-gpu=name,driver_version,memory.total --format=csv || true

printf '\n== Tests\n'
./gpu.test "$@"

printf '\n== Benchmarks\n'
./nograd bench --device cuda
./gpu.test -test.run '^$' -test.bench . -test.benchtime 300ms

printf '\n== PyTorch\n'
if "$python" -c 'import torch, yaml' 2>/dev/null; then
	"$python" bench/torch_gpu.py
else
	echo "$python lacks PyTorch or PyYAML; skipped"
fi
