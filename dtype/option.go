package dtype

import "fmt"

// Option changes how a cast rounds, or what it does with a value out of range.
// Of two options of one kind, the later wins. The zero value is invalid.
type Option uint8

const (
	// NearestEven rounds to the nearest value, and a tie to the even one. It
	// is the default for every float target but F8E8M0.
	NearestEven Option = iota + 1
	// NearestAway rounds to the nearest value, and a tie away from zero.
	NearestAway
	// TowardZero truncates. It is the default for integer targets.
	TowardZero
	// TowardPositive rounds up. It is the default for F8E8M0.
	TowardPositive
	// TowardNegative rounds down.
	TowardNegative

	// Saturate clamps overflow and infinities to the target's finite range. It
	// is the default into floats of 8 bits or fewer, and from floats into integers.
	Saturate
	// NoSaturate lets a float overflow to Inf, or to NaN if it has no Inf, and
	// lets an integer wrap. The 6- and 4-bit floats have neither, and still clamp.
	NoSaturate

	// Strict fails with a [*RangeError] if a finite value overflows, or if the
	// source has a NaN or an Inf and the target dtype has none.
	Strict
)

var optionNames = [...]string{
	NearestEven: "NearestEven", NearestAway: "NearestAway", TowardZero: "TowardZero",
	TowardPositive: "TowardPositive", TowardNegative: "TowardNegative",
	Saturate: "Saturate", NoSaturate: "NoSaturate", Strict: "Strict",
}

// String returns the name of o's constant.
func (o Option) String() string {
	if o < NearestEven || o > Strict {
		return fmt.Sprintf("Option(%d)", uint8(o))
	}
	return optionNames[o]
}

// Mode is a list of options with the defaults filled in. [Resolve] makes one.
type Mode struct {
	Rounding         Option // NearestEven through TowardNegative
	Saturate, Strict bool
}

// Resolve returns the mode of a cast: the defaults for that pair of dtypes,
// changed by opts. It fails with [ErrInvalid] or [ErrUnsupportedCast].
func Resolve(to, from DType, opts ...Option) (Mode, error) {
	switch {
	case !to.IsValid():
		return Mode{}, invalidDType(to)
	case !from.IsValid():
		return Mode{}, invalidDType(from)
	case from.IsComplex() && !to.IsComplex():
		return Mode{}, fmt.Errorf("%w: %v to %v would drop the imaginary part", ErrUnsupportedCast, from, to)
	}
	m := defaultMode(to, from)
	for _, o := range opts {
		switch o {
		case NearestEven, NearestAway, TowardZero, TowardPositive, TowardNegative:
			m.Rounding = o
		case Saturate, NoSaturate:
			// With no code for overflow, there is only one thing to do.
			m.Saturate = o == Saturate || to.IsFloat() && !to.describe().HasNaN
		case Strict:
			m.Strict = true
		default:
			return Mode{}, fmt.Errorf("%w: %v is not an option", ErrInvalid, o)
		}
	}
	return m, nil
}

func defaultMode(to, from DType) Mode {
	switch target := to.describe(); {
	case target.kind == kindInteger:
		return Mode{Rounding: TowardZero, Saturate: from.IsFloat()}
	case target.isScale():
		return Mode{Rounding: TowardPositive, Saturate: true}
	default:
		return Mode{Rounding: NearestEven, Saturate: target.kind == kindFloat && target.bits <= 8}
	}
}
