package simd

// Tier is an instruction set.
type Tier uint8

// The tiers. Generic has no kernels: its callers run portable Go.
const (
	Generic Tier = iota
	NEON
	AVX2
	AVX512
)

var tier = best()

func (t Tier) String() string { return [...]string{"generic", "neon", "avx2", "avx512"}[t] }

// Current returns the tier in use.
func Current() Tier { return tier }

// Enabled reports whether kernels can be run.
func Enabled() bool { return tier != Generic }

// VectorBytes returns the size of a register of the current tier.
func VectorBytes() int { return 8 << tier }

// Supported lists the tiers that this CPU and build can run, the best first.
func Supported() []Tier {
	switch b := best(); b {
	case Generic:
		return []Tier{Generic}
	case AVX512:
		return []Tier{AVX512, AVX2, Generic}
	default:
		return []Tier{b, Generic}
	}
}

// SetTier changes to a supported tier. It is for tests: nothing else may be running.
func SetTier(t Tier) { tier = t }

// Feature is a set of extensions that only some AVX-512 CPUs have. A kernel may
// have a variant for one, which gives the same bits.
type Feature uint8

// VBMI has byte permutes across a whole register. Skylake and Cascade Lake lack it.
const VBMI Feature = 1 << iota

var features = detectFeatures()

// Features returns those whose variants are in use.
func Features() Feature { return features }

// SetFeatures changes to some of the CPU's features. It is for tests, as SetTier is.
func SetFeatures(f Feature) { features = f }
