# shellcheck shell=bash
# Source this from bash or zsh before building with -tags cuda:
#
#	. gpu/env.sh && go build -tags cuda ./cmd/nograd
#
# It points cgo at the CUDA 12 or 13 toolkit in $CUDA_HOME or, if that is not
# set, in $CONDA_PREFIX or /usr/local/cuda.

nograd_cuda_env() {
	local here root dir include='' lib=''
	here=$(CDPATH='' cd -- "$(dirname -- "$1")" >/dev/null && pwd) || return
	for root in "${CUDA_HOME:-${CONDA_PREFIX:-/usr/local/cuda}}" "${CUDA_HOME:-/usr/local/cuda}"; do
		for dir in "$root/targets/$(uname -m)-linux" "$root/targets/sbsa-linux" "$root"; do
			if [[ -f $dir/include/cuda.h && -f $dir/include/nvrtc.h ]]; then
				include=$(CDPATH='' cd -- "$dir/include" >/dev/null && pwd)
				lib=${include%/include}/lib
				[[ ! -d ${lib}64 ]] || lib=${lib}64
				break 2
			fi
		done
	done
	if [[ -z $include ]]; then
		echo "gpu/env.sh: no cuda.h and nvrtc.h in ${CUDA_HOME:-${CONDA_PREFIX:+$CONDA_PREFIX or }/usr/local/cuda}; set CUDA_HOME to a CUDA 12 or 13 toolkit" >&2
		return 1
	fi
	export CGO_ENABLED=1
	export CGO_CPPFLAGS="'-I$here/include' '-I$include'${CGO_CPPFLAGS:+ $CGO_CPPFLAGS}"
	# The stubs are for linking only: at run time, libcuda must be the driver's own.
	export CGO_LDFLAGS="'-L$lib' '-L$lib/stubs' '-Wl,-rpath,$lib'${CGO_LDFLAGS:+ $CGO_LDFLAGS}"
}

nograd_cuda_env "${BASH_SOURCE[0]:-$0}"
