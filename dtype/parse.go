package dtype

import (
	"fmt"
	"slices"
	"strings"
)

// Parse returns the dtype with the given name, in any letter case. It takes
// this package's names and the long names of PyTorch, NumPy, ONNX, safetensors
// and Triton, such as "half", "torch.bfloat16", "TYPE_FP16" and "F8_E4M3".
//
// Sizes are in bits: "i8" is I8, not NumPy's code for int64. A name on which
// those libraries disagree, such as "float", gets an error that lists the
// choices. Every error wraps [ErrInvalid].
func Parse(name string) (DType, error) {
	full := strings.ToLower(strings.TrimSpace(name))
	bare := withoutNamespace(full)
	for d := DType(1); d.IsValid(); d++ {
		if strings.EqualFold(bare, d.String()) {
			return d, nil
		}
		for alias := range strings.FieldsSeq(d.describe().aliases) {
			if alias == bare || alias == full {
				return d, nil
			}
		}
	}
	if choices := meanings(bare); choices != nil {
		return 0, fmt.Errorf("%w: the name %q is ambiguous; choose one of %s", ErrInvalid, name, join(choices))
	}
	return 0, fmt.Errorf("%w: unknown name %.64q; the dtypes are %s", ErrInvalid, name, join(All()))
}

func withoutNamespace(name string) string {
	for _, prefix := range [...]string{"torch.", "numpy.", "np.", "ml_dtypes.", "tensorproto.", "tl.", "type_"} {
		if bare, ok := strings.CutPrefix(name, prefix); ok {
			return bare
		}
	}
	return name
}

// meanings returns what an ambiguous name may stand for, and otherwise nil.
func meanings(name string) []DType {
	switch name {
	case "float":
		return []DType{F32, F64}
	case "int":
		return []DType{I32, I64}
	case "uint":
		return []DType{U32, U64}
	case "byte", "char":
		return []DType{I8, U8}
	case "complex":
		return []DType{C64, C128}
	case "f8", "fp8", "float8":
		return floatsOfSize(8)
	case "f6", "fp6", "float6":
		return floatsOfSize(6)
	}
	return nil
}

func floatsOfSize(bits int) []DType {
	return slices.DeleteFunc(All(), func(d DType) bool { return !d.IsFloat() || d.BitSize() != bits })
}

func join(dtypes []DType) string {
	names := make([]string, len(dtypes))
	for i, d := range dtypes {
		names[i] = d.String()
	}
	return strings.Join(names, ", ")
}
