//go:build !purego

package simd

// Go requires NEON on arm64, and the kernels use nothing beyond ARMv8.0.
func best() Tier { return NEON }

//go:noescape
func call(entry uintptr, args *Args)

func fence() {}

func detectFeatures() Feature { return 0 }
