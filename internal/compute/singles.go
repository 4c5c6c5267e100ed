package compute

import "math"

// These are steps of kernels in Go, with the same bits.

// scaledExp is 2^64 times e to the power of x less a tiny excess, for x from -128 to 0.
func scaledExp(x, excess float32) float32 {
	const magicBias, ln2High = 0x1.8p23, 0x1.63p-1
	biased := mulAdd(x, math.Log2E, magicBias)
	n := biased - magicBias
	rest := mulAdd(-n, math.Ln2-ln2High, mulAdd(-n, ln2High, x)) - excess
	sum := float32(0x1p64 / 720)
	for _, term := range [...]float32{0x1p64 / 120, 0x1p64 / 24, 0x1p64 / 6, 0x1p64 / 2, 0x1p64, 0x1p64} {
		sum = mulAdd(rest, sum, term)
	}
	return math.Float32frombits(math.Float32bits(sum) + math.Float32bits(biased)<<23)
}

// mulAdd is x*y + z, rounded once.
func mulAdd(x, y, z float32) float32 {
	product := float64(x) * float64(y)
	sum := product + float64(z)
	if math.Float64bits(sum)<<36 == 0 { // only then might it be a tie
		sum = toOdd(sum, sumResidual(product, float64(z), 0, sum))
	}
	return float32(sum)
}
