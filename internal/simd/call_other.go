//go:build !(amd64 || arm64) || purego

package simd

func best() Tier { return Generic }

func call(Tier, Kernel, *Args) { panic("simd: this build has no kernels") }

func fence() {}
