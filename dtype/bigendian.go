//go:build armbe || arm64be || m68k || mips || mips64 || mips64p32 || ppc || ppc64 || s390 || s390x || shbe || sparc || sparc64

package dtype

// Tensor bytes are little-endian and are read in place, so a big-endian host
// would compute wrong values. This undefined name stops the build instead.
var _ = tensorbuf_requires_a_little_endian_CPU
