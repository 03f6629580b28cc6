package kernel

import "golang.org/x/sys/cpu"

func tuned() []*Set {
	if !cpu.X86.HasAVX2 || !cpu.X86.HasFMA {
		return nil
	}
	if cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ && cpu.X86.HasAVX512VL {
		return []*Set{avx512(), avx2()}
	}
	return []*Set{avx2()}
}
