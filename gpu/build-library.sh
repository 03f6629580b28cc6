#!/usr/bin/env bash
# Builds the C library with CUDA, for the Python and Julia packages. It fails if env.sh finds no toolkit.
#
#	gpu/build-library.sh OUT.so [FLAGS OF GO BUILD...]
set -euo pipefail
out=$(realpath -m -- "$1")
cd "$(dirname "$0")/.."
# shellcheck source=gpu/env.sh
. gpu/env.sh
go build -tags cuda -buildvcs=false -buildmode=c-shared "${@:2}" -o "$out" ./cmd/libnograd
