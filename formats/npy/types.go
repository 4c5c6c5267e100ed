package npy

import (
	"strconv"
	"strings"

	"github.com/tensorbuf/tensorbuf/dtype"
)

// typeCodes has NumPy's kind and size in bytes for each dtype that it shares.
var typeCodes = [...]string{
	dtype.Bool: "b1",
	dtype.I8:   "i1", dtype.I16: "i2", dtype.I32: "i4", dtype.I64: "i8",
	dtype.U8: "u1", dtype.U16: "u2", dtype.U32: "u4", dtype.U64: "u8",
	dtype.F16: "f2", dtype.F32: "f4", dtype.F64: "f8",
	dtype.C64: "c8", dtype.C128: "c16",
}

// Supports reports whether NumPy has dt, so that it can be written.
func Supports(dt dtype.DType) bool { return int(dt) < len(typeCodes) && typeCodes[dt] != "" }

// descrOf returns the type string of a supported dtype.
func descrOf(dt dtype.DType) string {
	if dt.BitSize() == 8 {
		return "|" + typeCodes[dt]
	}
	return "<" + typeCodes[dt]
}

// element is what a type string says.
type element struct {
	dtype     dtype.DType // invalid if there is none here
	width     int         // in bytes; 0 if unknown, as for pickled objects
	void      bool        // the file does not say what the bytes mean
	bigEndian bool
}

// parseDescr reads a type string such as "<f4". A void type becomes named, if that has its width.
func parseDescr(descr string, named dtype.DType) element {
	e := element{bigEndian: strings.HasPrefix(descr, ">")}
	code := descr
	if strings.IndexAny(code, "<>|=") == 0 {
		code = code[1:]
	}
	if code == "" {
		return e
	}
	digits, _, _ := strings.Cut(code[1:], "[") // the unit of a date or a duration
	width, err := strconv.ParseUint(digits, 10, 28)
	if err != nil || code[0] == 'O' {
		return e
	}
	e.width = int(width)
	if code[0] == 'U' {
		e.width *= 4 // counted in UTF-32 characters
	}
	// ml_dtypes gives float8_e5m2 the kind of a float, which NumPy then cannot load.
	e.void = code[0] == 'V' || code == "f1"
	if size, ok := named.ByteSize(1); e.void && ok && size == e.width {
		e.dtype = named
	}
	for dt, known := range typeCodes {
		if code == known {
			e.dtype = dtype.DType(dt)
		}
	}
	return e
}
