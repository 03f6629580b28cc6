#!/usr/bin/env bash
# Tests the GPU back end with no card, on the stand-in driver in internal/standin.
#
#	gpu/test.sh                     every check
#	gpu/test.sh quick               the linters, a quarter of the cases, and the driver's faults, with CUDA 12
#	gpu/test.sh install             the toolkit that quick needs
#	gpu/test.sh test [ARGS...]      go test -tags cuda ARGS, on the stand-in; CUDA=13 picks that toolkit
#	gpu/test.sh bundle OUT.tar.gz   for a machine with a card and NVRTC, but no Go
#
# It needs Go and g++. It uses the toolkits in $CUDA12_HOME and $CUDA13_HOME, or
# $CUDA_HOME for the version that it holds, and installs any other with
# micromamba. Toolkits and compiled kernels are kept outside the checkout.
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd)
readonly checkout cache=${XDG_CACHE_HOME:-${HOME:-/tmp}/.cache}/nograd-gpu
readonly -A releases=([12]=12.9 [13]=13.2)
readonly quick_tests='MatchPyTorch|SimulatorsMatch|ManyGoroutines|ACardNewer|LeavesSignals|LastingFault|StrategysSums'
readonly tests_of_cases='MatchPyTorch|SimulatorsMatch|Conformance|Spill'
readonly max_bundle_bytes=50000000

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

step() { printf '\n-- %s (at %d s)\n' "$*" "$SECONDS"; }
fail() {
	printf '%s\n' "$@" >&2
	exit 1
}

# headers prints the include folder of a toolkit, if it has that major version.
headers() {
	local dir
	for dir in "$1"/targets/*-linux/include "$1/include"; do
		if [[ -f $dir/nvrtc.h ]] && grep -qsE "^#define CUDA_VERSION $2[0-9]{3}\b" "$dir/cuda.h"; then
			echo "$dir"
			return
		fi
	done
	return 1
}

# use points cgo at a toolkit of that major version.
use() {
	local chosen=CUDA$1_HOME CUDA_HOME=${CUDA_HOME:-/usr/local/cuda}
	if [[ -n ${!chosen:-} ]]; then
		CUDA_HOME=${!chosen}
	elif ! headers "$CUDA_HOME" "$1" >/dev/null; then
		CUDA_HOME=$cache/cuda-${releases[$1]}
		if [[ ! -f $CUDA_HOME/installed ]]; then
			command -v micromamba >/dev/null || fail "There is no CUDA $1: set $chosen, or install micromamba"
			rm -rf "$CUDA_HOME"
			micromamba create --yes --quiet --prefix "$CUDA_HOME" --override-channels --channel conda-forge \
				"cuda-version=${releases[$1]}" cuda-driver-dev cuda-cudart-dev cuda-nvrtc-dev
			touch "$CUDA_HOME/installed"
		fi
	fi
	include=$(headers "$CUDA_HOME" "$1") || fail "$CUDA_HOME does not hold cuda.h and nvrtc.h of CUDA $1"
	unset CGO_CPPFLAGS CGO_LDFLAGS
	# shellcheck source=gpu/env.sh
	. "$checkout/gpu/env.sh"
}

# build_standin sets standin to the driver's path. One build serves both toolkits.
build_standin() {
	local source=$checkout/gpu/internal/standin/libcuda
	standin=$cache/standin-$(cat "$source"/* "$checkout/gpu/test.sh" | cksum | cut -d' ' -f1)/libcuda.so.1
	[[ ! -f $standin ]] || return 0
	mkdir -p "${standin%/*}" "$cache/kernels"
	cp "$source"/{abi,prelude}.h "${standin%/*}"
	# One translation unit parses the standard headers once. Fortified longjmp and shadow stacks both refuse fibers.
	local flags=(-std=c++17 -O2 -Wall -Wextra -Werror -U_FORTIFY_SOURCE -fcf-protection=none -shared -fPIC)
	# Python binds all of a library's symbols at once, so the driver's other functions are there too. They say that they are not supported.
	nm -D --defined-only "$include"/../lib*/stubs/libcuda.so | awk '$2 == "T" && !seen[$3]++ { print "__attribute__((weak)) int " $3 "(void) { return 801; }" }' |
		g++ -c -fPIC -o "$scratch/others.o" -x c -
	printf '#include "%s"\n' "$source"/*.cc | g++ "${flags[@]}" -isystem "$include" -Wl,-soname,libcuda.so.1 \
		-DSTANDIN_CACHE="\"$cache/kernels\"" -DSTANDIN_HEADERS="\"${standin%/*}\"" -o "$standin.$$" "$scratch/others.o" -x c++ - -ldl
	mv "$standin.$$" "$standin"
}

go_test() { go test -tags cuda -count=1 -timeout 60m -exec "env 'LD_PRELOAD=$standin'" "$@"; }

# check_command runs the tagged command on a case, and compares its losses with the CPU's.
check_command() {
	local case=testdata/cases/cnn-small
	local command=("$scratch/nograd" eval "$case/model.yaml" --data "$case/x.npy" --labels "$case/y.npy" --params "$case/params.npy")
	go build -tags cuda -o "$scratch/nograd" ./cmd/nograd
	LD_PRELOAD=$standin "${command[@]}" --device cpu >"$scratch/cpu"
	LD_PRELOAD=$standin "${command[@]}" --device cuda --memory 4MiB >"$scratch/cuda"
	paste "$scratch/cpu" "$scratch/cuda" | awk '{ print } !($2 > $1 * 0.99998 && $2 < $1 * 1.00002) { bad = 1 } END { exit bad || !NR }' ||
		fail "--device cpu and --device cuda disagree"
}

check() {
	step "CUDA 12 and the stand-in driver"
	use 12
	build_standin

	step "go vet and golangci-lint"
	go vet -tags cuda ./gpu/...
	if command -v golangci-lint >/dev/null; then
		golangci-lint run --allow-serial-runners --build-tags cuda ./gpu/...
	else
		echo "golangci-lint is not installed; skipped"
	fi

	step "Tests"
	go_test ./gpu/... "$@"
}

check_programs() {
	step "The command, with CUDA 12"
	check_command

	step "The Python and Julia packages"
	check_packages

	step "The tests, the command and the C library, with CUDA 13"
	use 13
	go_test ./gpu/... -run "$tests_of_cases"
	check_command
	go build -tags cuda -buildmode=c-shared -o "$scratch/libnograd.so" ./cmd/libnograd
	! nm -D -u "$scratch/libnograd.so" | grep cuEventElapsedTime_v2 || fail "the library needs a symbol that drivers before 12.8 lack"
	g++ -x c -Icmd/libnograd gpu/testdata/card.c -L"$scratch" -lnograd -Wl,-rpath,"$scratch" -Wl,--allow-shlib-undefined -o "$scratch/card"
	LD_PRELOAD=$standin "$scratch/card"
}

# check_packages installs the Python and Julia packages beside the toolkit, and uses them with the stand-in and with no driver.
check_packages() (
	local tools=${XDG_CACHE_HOME:-${HOME:-/tmp}/.cache}/nograd-bindings case=testdata/cases/linear
	bindings/test.sh install
	export CUDA_HOME=${include%/include} PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=$scratch/site
	unset CGO_CPPFLAGS CGO_LDFLAGS
	"$tools/python/bin/python" -m pip install --quiet --root-user-action ignore --no-deps --no-build-isolation --no-index --target "$PYTHONPATH" ./bindings/python
	cp -R bindings/julia "$scratch/julia"
	gpu/build-library.sh "$scratch/julia/deps/libnograd-cuda.so"
	cp "$PYTHONPATH/nograd/libnograd.so" "$scratch/julia/deps"
	unset CUDA_HOME

	export XDG_CACHE_HOME=$scratch/cache JULIA_DEPOT_PATH=$scratch/depot:
	local python=("$tools/python/bin/python" gpu/testdata/package.py "$case")
	local julia=("$tools/julia/bin/julia" --project="$scratch/julia" gpu/testdata/package.jl)
	"${python[@]}"
	LD_PRELOAD=$standin "${python[@]}" "$standin" 1
	LD_PRELOAD=$standin "${python[@]}" "$standin" 0
	"${julia[@]}" "no NVIDIA driver"
	NOGRAD_CUDA=0 LD_PRELOAD=$standin "${julia[@]}" "NOGRAD_CUDA is 0"
	LD_PRELOAD=$standin "${julia[@]}"
)

bundle() {
	local dir=$scratch/nograd-gpu size
	use 12 # A driver of either version takes what this builds.
	mkdir -p "$dir"/{bench,testdata}
	go test -c -tags cuda -ldflags=-w -o "$dir/gpu.test" ./gpu
	go build -tags cuda -ldflags=-w -o "$dir/nograd" ./cmd/nograd
	cp -R testdata/{cases,simulators,formula.py,torch_model.py} "$dir/testdata"
	cp -R bench/{models,swingup.py,torch_gpu.py,jax_gpu.py} "$dir/bench"
	cp gpu/oncard.sh "$dir/run"
	tar -czf "$1" -C "$scratch" nograd-gpu
	size=$(wc -c <"$1")
	((size < max_bundle_bytes)) || fail "$1 has $size bytes; expected fewer than $max_bundle_bytes"
	echo "$1 has $size bytes. Unpack it beside the card, and start nograd-gpu/run."
}

case ${1:-check},$# in
check,0)
	cd "$checkout"
	check
	check_programs
	;;
quick,1)
	cd "$checkout"
	check -short -run "$quick_tests"
	;;
install,1)
	use 12
	;;
test,*)
	use "${CUDA:-12}"
	build_standin
	go_test "${@:2}"
	;;
bundle,2)
	out=$(realpath -m -- "$2")
	[[ ! -e $out ]] || fail "$2 exists; name a new file"
	cd "$checkout"
	bundle "$out"
	;;
*) fail "Usage: gpu/test.sh [quick | install | test ARGS... | bundle OUT.tar.gz]" ;;
esac
