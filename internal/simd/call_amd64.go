//go:build !purego

package simd

import "golang.org/x/sys/cpu"

func best() Tier {
	x := &cpu.X86
	switch {
	// HasF16C is the bare CPUID bit. HasAVX2 also says that the system saves the registers.
	case !x.HasAVX2 || !x.HasF16C || !x.HasFMA:
		return Generic
	case x.HasAVX512F && x.HasAVX512BW && x.HasAVX512DQ && x.HasAVX512VL:
		return AVX512
	}
	return AVX2
}

//go:noescape
func call(entry uintptr, args *Args)

func fence()

func detectFeatures() (all Feature) {
	if cpu.X86.HasAVX512VBMI {
		all |= VBMI
	}
	return all
}
