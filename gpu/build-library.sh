#!/usr/bin/env bash
# Builds the C library with CUDA, for the Python and Julia packages. It fails if env.sh finds no toolkit, or if NOGRAD_CUDA is 0.
#
#	gpu/build-library.sh OUT.so [FLAGS OF GO BUILD...]
set -euo pipefail
[[ ${NOGRAD_CUDA:-} != 0 ]] || { echo "NOGRAD_CUDA is 0" >&2 && exit 1; }
out=$(realpath -m -- "$1")
cd "$(dirname "$0")/.."
# shellcheck source=gpu/env.sh
. gpu/env.sh
go build -tags cuda -buildvcs=false -buildmode=c-shared "${@:2}" -o "$out" ./cmd/libnograd
