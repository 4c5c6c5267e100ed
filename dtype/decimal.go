package dtype

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// FormatBits returns the value of one code as text. A float is the shortest
// decimal that rounds back to the code without overflow, written as strconv's
// 'g' format writes it, or "NaN", "+Inf" or "-Inf". An F8E8M0 decimal rounds
// back both upward, as a cast does, and to nearest. Bool is "true" or "false".
// For a complex or invalid dtype, the result is the bits in hexadecimal.
func FormatBits(dt DType, bits uint64) string {
	switch {
	case dt == Bool:
		return strconv.FormatBool(uint8(bits) != 0)
	case dt.IsInteger() && dt.IsSigned():
		wide, _ := ConvertBits(I64, dt, bits, Mode{})
		return strconv.FormatInt(int64(wide), 10)
	case dt.IsInteger():
		return strconv.FormatUint(bits&dt.describe().mask(), 10)
	case dt == F32 || dt == F64:
		return strconv.FormatFloat(toFloat64(dt, bits), 'g', -1, dt.BitSize())
	case dt.IsFloat():
		return strconv.FormatFloat(shortest(dt, bits), 'g', -1, 64)
	}
	return fmt.Sprintf("%#x", bits)
}

// ParseBits is the reverse of [FormatBits], for any dtype that is not complex.
// An integer is in base 10, and a float is rounded once, as by [ParseFloat16].
// A number that dt cannot hold gives [ErrRange], and other text [strconv.ErrSyntax].
func ParseBits(dt DType, text string) (uint64, error) {
	var code uint64
	var err error
	switch {
	case !dt.IsValid():
		return 0, invalidDType(dt)
	case dt.IsComplex():
		return 0, fmt.Errorf("%w: parse each part of a %v as %v", ErrElementType, dt, dt.Real())
	case dt == Bool:
		if text == "true" {
			code = 1
		} else if text != "false" {
			err = strconv.ErrSyntax
		}
	case dt.IsInteger() && dt.IsSigned():
		var n int64
		n, err = strconv.ParseInt(text, 10, dt.BitSize())
		code = uint64(n) & dt.describe().mask()
	case dt.IsInteger():
		digits, negative := strings.CutPrefix(text, "-")
		if code, err = strconv.ParseUint(digits, 10, dt.BitSize()); negative && code != 0 {
			err = strconv.ErrRange
		}
	case dt == F32 || dt == F64:
		var f float64
		if f, err = strconv.ParseFloat(text, dt.BitSize()); math.IsNaN(f) {
			f = math.Float64frombits(0x7FF8 << 48) // Go's own NaN has a payload.
		}
		code, _ = roundNearest(dt, f)
	default:
		return parseNarrowFloat(dt, text)
	}
	switch {
	case errors.Is(err, strconv.ErrRange):
		return 0, parseError(dt, text, ErrRange)
	case err != nil:
		return 0, parseError(dt, text, strconv.ErrSyntax)
	}
	return code, nil
}

// shortest returns the decimal that FormatBits prints for a float of 16 bits
// or fewer. It has so few digits that a float64 identifies it.
func shortest(dt DType, code uint64) float64 {
	exact := toFloat64(dt, code)
	if exact == 0 || math.IsNaN(exact) || math.IsInf(exact, 0) {
		return exact
	}
	magnitude := math.Abs(exact)
	want, _ := roundNearest(dt, magnitude)
	for digits := 1; ; digits++ {
		for _, candidate := range bracket(magnitude, digits) {
			got, fits := roundNearest(dt, candidate)
			if got == want && fits && (dt != F8E8M0 || candidate <= magnitude) {
				return math.Copysign(candidate, exact)
			}
		}
	}
}

// bracket returns the decimals of that many digits on either side of f, the
// nearer first. The farther may be the only one to round back, because the
// gap below a power of two is half the gap above.
func bracket(f float64, digits int) [2]float64 {
	// The text is strconv's own, so it always parses.
	text := strconv.FormatFloat(f, 'e', digits-1, 64)
	nearer, _ := strconv.ParseFloat(text, 64)
	mantissa, exponent, _ := strings.Cut(text, "e")
	units, _ := strconv.Atoi(strings.Replace(mantissa, ".", "", 1))
	power, _ := strconv.Atoi(exponent)
	power -= digits - 1
	switch {
	case nearer <= f:
		units++
	case float64(units) == math.Pow10(digits-1): // below 10.0 comes 9.99
		units, power = units*10-1, power-1
	default:
		units--
	}
	farther, _ := strconv.ParseFloat(strconv.Itoa(units)+"e"+strconv.Itoa(power), 64)
	return [2]float64{nearer, farther}
}

// roundNearest rounds f as text is rounded. As with every other float, a
// positive number too small for F8E8M0 is no error: it gives the nearest code.
func roundNearest(dt DType, f float64) (code uint64, fits bool) {
	code, fits = ConvertBits(dt, F64, math.Float64bits(f), Mode{Rounding: NearestEven, Saturate: dt == F8E8M0})
	return code, fits || 0 < f && f < 1
}

// maxDecimalLength bounds the cost of exact arithmetic. Any value that
// parseNarrowFloat returns, and any midpoint, can be written in full in 150 bytes.
const maxDecimalLength = 800

// parseNarrowFloat rounds the number in text once, to nearest, into a float of 16
// bits or fewer.
func parseNarrowFloat(dt DType, text string) (uint64, error) {
	if len(text) > maxDecimalLength {
		return 0, parseError(dt, text, fmt.Errorf("%w: longer than %d bytes", strconv.ErrSyntax, maxDecimalLength))
	}
	f, err := strconv.ParseFloat(text, 64)
	if errors.Is(err, strconv.ErrSyntax) {
		return 0, parseError(dt, text, strconv.ErrSyntax)
	}
	code, fits := roundNearest(dt, breakFalseTie(dt, f, text))
	if err != nil || !fits {
		return 0, parseError(dt, text, ErrRange)
	}
	return code, nil
}

// breakFalseTie prevents double rounding. If rounding text to the float64 f put it exactly on a
// boundary between two results, it moves f to the side that text is on.
func breakFalseTie(dt DType, f float64, text string) float64 {
	if f == 0 || math.IsNaN(f) || math.IsInf(f, 0) {
		return f
	}
	below, above := math.Nextafter(f, math.Inf(-1)), math.Nextafter(f, math.Inf(1))
	belowCode, belowFits := roundNearest(dt, below)
	aboveCode, aboveFits := roundNearest(dt, above)
	if belowCode == aboveCode && belowFits == aboveFits {
		return f
	}
	format := byte('e')
	if strings.ContainsAny(text, "xX") {
		format = 'x'
	}
	// The two agree to 15 digits, so their exponents differ only if text is just under a power of the base.
	given, boundary := significantDigits(text), significantDigits(strconv.FormatFloat(f, format, maxDecimalLength, 64))
	order := strings.Compare(given, boundary)
	if boundary == "1" && order != 0 && !strings.HasPrefix(given, "10") {
		order = -1
	}
	if f < 0 {
		order = -order
	}
	return [...]float64{below, f, above}[1+order]
}

// significantDigits returns the digits of a valid number without the zeros at either end. Those of a
// hexadecimal number come in binary. Package math/big would add 90 KB to every program for this.
func significantDigits(text string) string {
	text = strings.ToLower(text)
	_, hexadecimal, isHex := strings.Cut(text, "x")
	mantissa, _, _ := strings.Cut(text, "e")
	if isHex {
		mantissa, _, _ = strings.Cut(hexadecimal, "p")
	}
	var digits []byte
	for _, c := range mantissa {
		if value := strings.IndexRune("0123456789abcdef", c); value >= 0 && isHex {
			digits = fmt.Appendf(digits, "%04b", value)
		} else if value >= 0 {
			digits = append(digits, byte(c))
		}
	}
	return strings.Trim(string(digits), "0")
}

func parseError(dt DType, text string, cause error) error {
	return fmt.Errorf("parsing %.64q as %v: %w", text, dt, cause)
}

func toFloat64(dt DType, code uint64) float64 {
	wide, _ := ConvertBits(F64, dt, code, Mode{})
	return math.Float64frombits(wide)
}
