package tosa

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tensorbuf/tensorbuf/formats/archive"
)

// Schema says how a file numbers its types. TOSA renumbered them while 1.0 and
// 1.1 were drafts, so that the number of FP32 became that of FP16.
//
// As an option to [Open] and [Decode], it applies to a file whose type numbers are ambiguous, and
// has no effect on any other.
type Schema uint8

// The schemas. Their text forms are "auto", "old" and "new".
const (
	// SchemaAuto refuses an ambiguous file with [archive.ErrAmbiguous].
	SchemaAuto Schema = iota
	// SchemaOld is that of 0.x and the early 1.x drafts, with UINT8 and UINT16.
	SchemaOld
	// SchemaNew is that of 1.0 as released, and later.
	SchemaNew
)

var schemaNames = [...]string{SchemaAuto: "auto", SchemaOld: "old", SchemaNew: "new"}

// numberedTypes lists each schema's types by number.
var numberedTypes = [...][]Type{
	SchemaOld: {"UNKNOWN", Bool, Uint8, Int4, Int8, Int16, Int32, Int48, FP32, Uint16, FP16, BF16, Shape, FP8E4M3, FP8E5M2},
	SchemaNew: {
		"UNKNOWN", Bool, Int4, Int8, Int16, Int32, Int48, FP32, FP16, BF16, Shape, FP8E4M3, FP8E5M2,
		"FP6E2M3", "FP6E3M2", FP4E2M1, FP8UE8M0, Int64, "MXINT8", // since 1.1
	},
}

// ParseSchema returns the schema named "auto", "old" or "new", in any letter case.
func ParseSchema(name string) (Schema, error) {
	i := slices.Index(schemaNames[:], strings.ToLower(name))
	if i < 0 {
		return SchemaAuto, fmt.Errorf("%w: TOSA schema %q: choose auto, old (FP32 is type 8) or new (FP32 is type 7)", archive.ErrUnsupported, name)
	}
	return Schema(i), nil
}

// String returns the name that [ParseSchema] takes.
func (s Schema) String() string {
	if s > SchemaNew {
		return fmt.Sprintf("Schema(%d)", uint8(s))
	}
	return schemaNames[s]
}

// MarshalText returns the name of s.
func (s Schema) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText accepts every name that [ParseSchema] does.
func (s *Schema) UnmarshalText(text []byte) error {
	parsed, err := ParseSchema(string(text))
	if err == nil {
		*s = parsed
	}
	return err
}

func (s Schema) knows(number uint32) bool { return number < uint32(len(numberedTypes[s])) }

func (s Schema) typeOf(c *constant) Type {
	switch {
	case c.isShape:
		return Shape
	case s.knows(c.number):
		return numberedTypes[s][c.number]
	}
	return unknownType(c.number)
}

// checkSizes returns why the constants cannot be of this schema, or nil if they can.
func (s Schema) checkSizes(constants []constant) error {
	for i := range constants {
		c := &constants[i]
		if typ := s.typeOf(c); typ.DType().IsValid() && len(c.data) > 0 && !typ.fits(c.data, c.shape) {
			return c.wrap(typ.errDataSize(c.data, c.shape))
		}
	}
	return nil
}

// resolve returns the schema that the contents of g imply or, if they are ambiguous, the one that
// the caller chose.
func (g *graph) resolve(named Schema) (Schema, error) {
	switch {
	case g.major == 0:
		return SchemaOld, nil
	case !g.draft || g.hasNewFeature:
		return SchemaNew, nil
	case g.hasOldConst:
		return SchemaOld, nil
	}
	oldErr, newErr := SchemaOld.checkSizes(g.constants), SchemaNew.checkSizes(g.constants)
	fitsOld, fitsNew := oldErr == nil, newErr == nil
	switch {
	case !fitsOld && !fitsNew:
		return 0, fmt.Errorf("with the old type numbers, %w; with the new, %w", oldErr, newErr)
	case !fitsOld:
		return SchemaNew, nil
	case !fitsNew:
		return SchemaOld, nil
	case named != SchemaAuto:
		return named, nil
	}
	for i := range g.constants {
		c := &g.constants[i]
		if was, is := SchemaOld.typeOf(c), SchemaNew.typeOf(c); was != is {
			return 0, fmt.Errorf("%w: in a TOSA %d.%d draft, %q may be %s or %s: name the schema, \"old\" for the first or \"new\" for the second",
				archive.ErrAmbiguous, g.major, g.minor, c.name, was, is)
		}
	}
	return SchemaNew, nil // both read alike
}
