//go:build !race

package simd

func noteAccess(*Kernel, *Args) {}
