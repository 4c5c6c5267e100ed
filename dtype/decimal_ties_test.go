package dtype

import (
	"math"
	"math/big"
	"strconv"
	"strings"
	"testing"
)

// Exact rationals say on which side of a tie each text lies.
func TestTextsBesideATieRoundAsExactArithmeticDoes(t *testing.T) {
	zeros, nines, fs := strings.Repeat("0", 30), strings.Repeat("9", 30), strings.Repeat("f", 30)
	for dt, texts := range map[DType][]string{
		F16:    {"2049", "2049." + zeros + "1", "2048." + nines, "-204.9" + zeros + "1E1", "-0.002048" + nines + "e6", "0x1.002" + zeros + "1p0", "0X.8" + "00" + fs + "P1"},
		F4E2M1: {"0.25", "0.24" + nines, "0.25" + zeros + "1", "0x0." + fs + "p-2", "0x1." + zeros + "1p-2", "-0x_3." + fs + "p-4"},
		F6E3M2: {"9", "8." + nines, "11", "10." + nines},
		F8E8M0: {"0.75", "0.74" + nines, "0x1.7" + fs + "p3"},
		F8E5M2: {"0.9375", "0.9374" + nines, "0.9375" + zeros + "1"},
	} {
		for _, text := range texts {
			f, _ := strconv.ParseFloat(text, 64)
			exact, _ := new(big.Rat).SetString(text)
			want, _ := roundNearest(dt, [...]float64{math.Nextafter(f, math.Inf(-1)), f, math.Nextafter(f, math.Inf(1))}[1+exact.Cmp(new(big.Rat).SetFloat64(f))])
			if got, err := parseNarrowFloat(dt, text); got != want || err != nil {
				t.Errorf("%s as %v is %#x, %v; want %#x", text, dt, got, err, want)
			}
		}
	}
}
