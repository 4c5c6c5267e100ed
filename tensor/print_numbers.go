package tensor

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/tensorbuf/tensorbuf/dtype"
)

// formatElements returns one word for each element, all of one width.
func formatElements(elements []element, precision int, scalar bool) []string {
	dt := elements[0].dtype
	re, im := make([]uint64, len(elements)), make([]uint64, len(elements))
	for i, e := range elements {
		re[i], im[i] = e.re, e.im
	}
	if dt.IsFloat() {
		return formatFloats(dt, re, precision, "")
	}
	if dt.IsComplex() {
		words := formatFloats(dt.Real(), re, precision, "")
		for i, padded := range formatFloats(dt.Real(), im, precision, "+") {
			number := strings.TrimRight(padded, " ")
			words[i] += number + "j" + padded[len(number):]
		}
		return words
	}
	words, width := make([]string, len(re)), 0
	for i, code := range re {
		switch {
		case dt != dtype.Bool:
			words[i] = dtype.FormatBits(dt, code)
		case code == 0:
			words[i] = "False"
		case scalar:
			words[i] = "True"
		default:
			words[i] = " True"
		}
		width = max(width, len(words[i]))
	}
	return padLeft(words, width)
}

func padLeft(words []string, width int) []string {
	for i, word := range words {
		words[i] = fmt.Sprintf("%*s", width, word)
	}
	return words
}

// decimal is a finite float as text, in the pieces that line up.
type decimal struct{ whole, fraction, exponent string }

func newDecimal(x float64, notation byte, precision int) (d decimal) {
	text := strconv.FormatFloat(x, notation, precision, 64)
	text, d.exponent, _ = strings.Cut(text, "e")
	d.whole, d.fraction, _ = strings.Cut(text, ".")
	return d
}

// formatFloats lines numbers up on their points. plus goes before those with no minus sign.
func formatFloats(dt dtype.DType, codes []uint64, precision int, plus string) []string {
	values := make([]float64, len(codes))
	for i, code := range codes {
		values[i] = math.Float64frombits(nearest(dtype.F64, dt, code))
	}
	notation := notationFor(dt, values)
	decimals := make([]decimal, len(codes))
	var fractionWidth, exponentWidth int
	for i, x := range values {
		if math.IsNaN(x) || math.IsInf(x, 0) {
			continue
		}
		d := newDecimal(shorten(dt, codes[i], x), notation, -1)
		if len(d.fraction) > precision {
			d = newDecimal(x, notation, precision)
			d.fraction = strings.TrimRight(d.fraction, "0")
		}
		decimals[i] = d
		fractionWidth, exponentWidth = max(fractionWidth, len(d.fraction)), max(exponentWidth, len(d.exponent))
	}

	words, width := make([]string, len(codes)), 0
	for i, d := range decimals {
		switch x := values[i]; {
		case math.IsNaN(x):
			words[i] = "nan"
		case math.IsInf(x, 0):
			words[i] = strings.ToLower(strings.TrimPrefix(fmt.Sprint(x), "+"))
		case notation == 'f':
			words[i] = fmt.Sprintf("%s.%-*s", d.whole, fractionWidth, d.fraction)
		default:
			if len(d.fraction) < fractionWidth { // Pad with true digits, not with zeros.
				d = newDecimal(x, notation, fractionWidth)
			}
			words[i] = fmt.Sprintf("%s.%se%c%0*s", d.whole, d.fraction, d.exponent[0], exponentWidth-1, d.exponent[1:])
		}
		if words[i][0] != '-' {
			words[i] = plus + words[i]
		}
		width = max(width, len(words[i]))
	}
	return padLeft(words, width)
}

// shorten returns the number whose shortest float64 digits are those to print for x.
func shorten(dt dtype.DType, code uint64, x float64) float64 {
	// The shortest digits of a very narrow float mislead: 448 would be 450. So
	// those get the six digits that NumPy prints through ml_dtypes.
	text := strconv.FormatFloat(x, 'g', 6, 64)
	if dt == dtype.F16 || dt == dtype.F32 || dt == dtype.F64 {
		text = dtype.FormatBits(dt, code)
	}
	short, _ := strconv.ParseFloat(text, 64) // Both forms are valid and in range.
	return short
}

// notationFor returns 'e' when the values are too large, small or varied for 'f'.
func notationFor(dt dtype.DType, values []float64) byte {
	smallest, largest := math.Inf(1), 0.0
	for _, x := range values {
		if x = math.Abs(x); x > 0 && x <= math.MaxFloat64 {
			smallest, largest = min(smallest, x), max(largest, x)
		}
	}
	// NumPy compares in the array's own precision, and gives up on 'f' where that runs out of digits.
	arithmetic, tooLarge := dtype.F32, 1e6
	switch dt {
	case dtype.F16:
		arithmetic, tooLarge = dt, 1e3
	case dtype.F64:
		arithmetic, tooLarge = dt, 1e8
	}
	round := func(x float64) float64 {
		return math.Float64frombits(nearest(dtype.F64, arithmetic, nearest(arithmetic, dtype.F64, math.Float64bits(x))))
	}
	if largest >= tooLarge || smallest < round(1e-4) || round(largest/smallest) > 1000 {
		return 'e'
	}
	return 'f'
}

func nearest(to, from dtype.DType, code uint64) uint64 {
	code, _ = dtype.ConvertBits(to, from, code, dtype.Mode{Rounding: dtype.NearestEven})
	return code
}
