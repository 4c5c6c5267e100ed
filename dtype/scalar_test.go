package dtype_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
)

type narrowFloat[B uint8 | uint16, T comparable] interface {
	comparable
	fmt.Stringer
	DType() dtype.DType
	Bits() B
	Float32() float32
	Float64() float64
	IsNaN() bool
	IsInf(sign int) bool
	IsFinite() bool
	IsZero() bool
	IsNormal() bool
	IsSubnormal() bool
	Signbit() bool
	Equal(T) bool
	Less(T) bool
	Compare(T) int
}

type limits struct{ largest, normal, nonzero, epsilon float64 }

func TestScalarTypes(t *testing.T) {
	checkScalar(t, dtype.Float16FromBits, dtype.NewFloat16, dtype.ParseFloat16,
		limits{dtype.MaxFloat16, dtype.SmallestNormalFloat16, dtype.SmallestNonzeroFloat16, dtype.EpsilonFloat16})
	checkScalar(t, dtype.BFloat16FromBits, dtype.NewBFloat16, dtype.ParseBFloat16,
		limits{dtype.MaxBFloat16, dtype.SmallestNormalBFloat16, dtype.SmallestNonzeroBFloat16, dtype.EpsilonBFloat16})
	checkScalar(t, dtype.Float8E4M3FNFromBits, dtype.NewFloat8E4M3FN, dtype.ParseFloat8E4M3FN,
		limits{dtype.MaxFloat8E4M3FN, dtype.SmallestNormalFloat8E4M3FN, dtype.SmallestNonzeroFloat8E4M3FN, dtype.EpsilonFloat8E4M3FN})
	checkScalar(t, dtype.Float8E4M3FNUZFromBits, dtype.NewFloat8E4M3FNUZ, dtype.ParseFloat8E4M3FNUZ,
		limits{dtype.MaxFloat8E4M3FNUZ, dtype.SmallestNormalFloat8E4M3FNUZ, dtype.SmallestNonzeroFloat8E4M3FNUZ, dtype.EpsilonFloat8E4M3FNUZ})
	checkScalar(t, dtype.Float8E5M2FromBits, dtype.NewFloat8E5M2, dtype.ParseFloat8E5M2,
		limits{dtype.MaxFloat8E5M2, dtype.SmallestNormalFloat8E5M2, dtype.SmallestNonzeroFloat8E5M2, dtype.EpsilonFloat8E5M2})
	checkScalar(t, dtype.Float8E5M2FNUZFromBits, dtype.NewFloat8E5M2FNUZ, dtype.ParseFloat8E5M2FNUZ,
		limits{dtype.MaxFloat8E5M2FNUZ, dtype.SmallestNormalFloat8E5M2FNUZ, dtype.SmallestNonzeroFloat8E5M2FNUZ, dtype.EpsilonFloat8E5M2FNUZ})
	checkScalar(t, dtype.Float8E8M0FromBits, dtype.NewFloat8E8M0, dtype.ParseFloat8E8M0,
		limits{dtype.MaxFloat8E8M0, dtype.SmallestNonzeroFloat8E8M0, dtype.SmallestNonzeroFloat8E8M0, 1})
}

func checkScalar[B uint8 | uint16, T narrowFloat[B, T]](
	t *testing.T, fromBits func(B) T, construct func(float64) T, parse func(string) (T, error), lim limits,
) {
	dt := fromBits(0).DType()
	spec := floatSpecs[dt]
	want := limits{largest: spec.max, normal: math.Ldexp(1, 1-spec.bias), epsilon: math.Ldexp(1, -spec.mantissaBits)}
	if dt == dtype.F8E8M0 {
		want.normal /= 2
	}
	if want.nonzero = want.normal * want.epsilon; lim != want {
		t.Errorf("%v: limits %v, want %v", dt, lim, want)
	}

	for code := range codeMask(dt) + 1 {
		// Of the 16-bit codes, take a spread, and those at the edges of each exponent.
		if dt.BitSize() == 16 && code%61 != 0 && (code+1)&0x7F > 2 {
			continue
		}
		x, y := fromBits(B(code)), fromBits(B(code*code))
		f, g := math.NaN(), y.Float64()
		if v := valueOf(dt, code); v != nil {
			f, _ = v.Float64()
		}
		size := math.Abs(f)
		for method, ok := range map[string]bool{
			"Bits":        x.Bits() == B(code),
			"Float32":     cmp.Compare(float64(x.Float32()), f) == 0,
			"Float64":     cmp.Compare(x.Float64(), f) == 0,
			"IsNaN":       x.IsNaN() == math.IsNaN(f),
			"IsInf":       x.IsInf(1) == math.IsInf(f, 1) && x.IsInf(-1) == math.IsInf(f, -1),
			"IsFinite":    x.IsFinite() == (size <= lim.largest),
			"IsZero":      x.IsZero() == (f == 0),
			"IsNormal":    x.IsNormal() == (size >= lim.normal && size <= lim.largest),
			"IsSubnormal": x.IsSubnormal() == (size > 0 && size < lim.normal),
			"Signbit":     x.IsNaN() || x.Signbit() == math.Signbit(f),
			"Equal":       x.Equal(y) == (f == g),
			"Less":        x.Less(y) == (f < g),
			"Compare":     x.Compare(y) == cmp.Compare(f, g),
			"New":         !x.IsFinite() || construct(f) == x,
		} {
			if !ok {
				t.Fatalf("%v %#x: %s is wrong", dt, code, method)
			}
		}
		if back, err := parse(x.String()); err != nil || back != x && (!x.IsNaN() || !back.IsNaN()) {
			t.Fatalf("%v %#x prints as %v, which parses as %#x, %v", dt, code, x, back.Bits(), err)
		}
		if printed, _ := strconv.ParseFloat(x.String(), 64); x.IsFinite() && construct(printed) != x {
			t.Fatalf("%v %#x prints as %v, which casts to another code", dt, code, x)
		}
	}
}

// No decimal with one digit fewer, on either side, may round to the same code.
func TestFormatBitsIsShortest(t *testing.T) {
	for dt, spec := range floatSpecs {
		if dt.BitSize() > 16 || dt == dtype.F8E8M0 {
			continue
		}
		for code := uint64(1); code <= dt.Format().MaxBits; code++ {
			if dt.BitSize() == 16 && code%61 != 0 && code&0x7F != 0 {
				continue
			}
			x, text := valueOf(dt, code), dtype.FormatBits(dt, code)
			roundsBack := func(decimal string) bool {
				parsed, _ := new(big.Float).SetPrec(300).SetString(decimal)
				got, fits := floatOracle(spec, parsed, dtype.NearestEven, false)
				return fits && identical(got, x)
			}
			if !roundsBack(text) {
				t.Fatalf("%v %#x: %s does not round back", dt, code, text)
			}
			printed, _, _ := strings.Cut(text, "e")
			fewer := len(strings.Trim(strings.Replace(printed, ".", "", 1), "0")) - 1
			mantissa, exponent, _ := strings.Cut(x.Text('e', 100), "e")
			units, _ := strconv.Atoi(strings.Replace(mantissa, ".", "", 1)[:fewer])
			power, _ := strconv.Atoi(exponent)
			for _, n := range []int{units, units + 1} {
				if shorter := fmt.Sprintf("%de%d", n, power-fewer+1); fewer > 0 && roundsBack(shorter) {
					t.Fatalf("%v %#x: %s is shorter than %s", dt, code, shorter, text)
				}
			}
		}
	}
}

func TestParseRoundsOnce(t *testing.T) {
	for text, want := range map[string]uint16{
		"1.00048828125":                        0x3C00, // a tie
		"1.00048828125000000000000000001":      0x3C01,
		"-1.00146484374999999999999999999":     0xBC01,
		"1.00146484375":                        0x3C02,
		"0x1.00200000000000000000001p0":        0x3C01,
		"65519.99999999999999999999":           0x7BFF,
		"2.98023223876953125e-8":               0,
		"2.980232238769531250000000000001e-08": 1,
		"-1e-999999999":                        0x8000,
		"-inf":                                 0xFC00,
	} {
		if got, err := dtype.ParseFloat16(text); got.Bits() != want || err != nil {
			t.Errorf("ParseFloat16(%q) = %#x, %v; want %#x", text, got.Bits(), err, want)
		}
	}
	if got := dtype.NewFloat16(1 + 0x1p-11 + 0x1p-30).Bits(); got != 0x3C01 {
		t.Errorf("NewFloat16 rounds twice: %#x", got)
	}
	if got := dtype.NewBFloat16(1 + 0x1p-8 + 0x1p-30).Bits(); got != 0x3F81 {
		t.Errorf("NewBFloat16 rounds twice: %#x", got)
	}
}

func TestParseRefuses(t *testing.T) {
	for _, c := range []struct {
		into interface{ UnmarshalText([]byte) error }
		text string
		want error
	}{
		{new(dtype.Float16), "", strconv.ErrSyntax},
		{new(dtype.Float16), "1,5", strconv.ErrSyntax},
		{new(dtype.Float16), "0." + strings.Repeat("1", 799), strconv.ErrSyntax},
		{new(dtype.Float16), "65520", dtype.ErrRange},
		{new(dtype.Float16), "1e999", dtype.ErrRange},
		{new(dtype.Float8E4M3FN), "464", nil},
		{new(dtype.Float8E4M3FN), "464.00000000000000000001", dtype.ErrRange},
		{new(dtype.Float8E4M3FN), "Inf", dtype.ErrRange},
		{new(dtype.Float8E8M0), "0", dtype.ErrRange},
		{new(dtype.Float8E8M0), "-1", dtype.ErrRange},
	} {
		if err := c.into.UnmarshalText([]byte(c.text)); !errors.Is(err, c.want) {
			t.Errorf("%T from %.30q: got %v, want %v", c.into, c.text, err, c.want)
		}
	}
}

func TestScalarJSON(t *testing.T) {
	var values []dtype.BFloat16
	if err := json.Unmarshal([]byte("[0.1, -0, 1e30, null]"), &values); err != nil {
		t.Fatal(err)
	}
	if text, err := json.Marshal(values); string(text) != "[0.1,-0,1e+30,0]" || err != nil {
		t.Errorf("got %s, %v", text, err)
	}
	if _, err := json.Marshal(dtype.NewFloat16(math.NaN())); !errors.Is(err, dtype.ErrRange) {
		t.Errorf("NaN: got %v", err)
	}
}

func TestScalarPrinting(t *testing.T) {
	x := dtype.NewFloat16(0.1)
	const want = `0.1|  0.1|0.099976|+0.10|9.998e-02|"0.1"|[0.1]`
	if got := fmt.Sprintf("%v|%5g|%f|%+.2f|%.3e|%q|%v", x, x, x, x, x, x, []dtype.Float16{x}); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
