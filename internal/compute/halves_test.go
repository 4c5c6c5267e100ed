package compute

import (
	"math/rand/v2"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// A loop on halves must give the code of its builtin's float64 definition, or
// where the function is not exact, seldom one beside it.
func TestHalfLoopsMatchTheDefinitions(t *testing.T) {
	n := 1<<16 + 37
	if testing.Short() {
		n = 4133
	}
	rng := rand.New(rand.NewPCG(8, 9))
	for _, dt := range []dtype.DType{dtype.F16, dtype.BF16} {
		inf, one := uint16(infCode(dt)), uint16(oneCode(dt))
		var operands [3]*tensor.Tensor
		for k := range operands {
			codes := make([]uint16, n)
			for i := range codes {
				random := uint16(rng.Uint32())
				special := []uint16{0, 1, one - 1, one, one + 1, inf - 1, inf, inf + 1}[rng.IntN(8)]
				nearOne := one + uint16(rng.NormFloat64()*float64(int(4)<<dt.Format().MantissaBits))
				codes[i] = []uint16{random, special, nearOne, nearOne & 0xffe0}[rng.IntN(4)] ^ random&1<<15
			}
			operands[k] = tensor.Must(tensor.Must(tensor.FromSlice(codes, n)).Bitcast(dt))
		}
		for b, slack := range map[*Builtin]int32{
			&Mod: 0, &Remainder: 0, &Nextafter: 0, &Step: 0,
			&Hypot: 1, &Atan2: 1, &Pow: 1, &Mix: 1,
		} {
			args, plain := operands[:2+int(truth(b.three != nil))], &Builtin{two: b.two, three: b.three, inFormat: b.inFormat}
			codesOf := func(x *tensor.Tensor) []uint16 {
				codes, err := tensor.Data[uint16](tensor.Must(x.Bitcast(dtype.U16)))
				if err != nil {
					t.Fatal(err)
				}
				return codes
			}
			got, want := codesOf(tensor.Must(b.Apply(nil, args...))), codesOf(tensor.Must(plain.Apply(nil, args...)))
			beside := 0
			for i := range got {
				gap := int32(got[i]) - int32(want[i])
				if gap = max(gap, -gap); gap > slack || gap > 0 && max(got[i]&0x7fff, want[i]&0x7fff) > inf {
					t.Errorf("%s of %v %#x and %#x is %#x, want %#x", b.name, dt, codesOf(args[0])[i], codesOf(args[1])[i], got[i], want[i])
					break
				}
				beside += int(gap)
			}
			if beside > n/50 {
				t.Errorf("%s of %v: %d of %d results are not the nearest", b.name, dt, beside, n)
			}
		}
	}
}
