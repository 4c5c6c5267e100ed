//go:build !(amd64 || arm64) || purego

package simd

func best() Tier { return Generic }

func call(uintptr, *Args) { panic("simd: this build has no kernels") }

func fence() {}

func detectFeatures() Feature { return 0 }
