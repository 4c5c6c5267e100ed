package dtype

import (
	"fmt"
	"slices"
	"strings"
)

// Parse returns the dtype with the given name, in any letter case. It takes
// this package's names and the long names of PyTorch, NumPy, ONNX, safetensors
// and Triton, such as "half", "torch.bfloat16", "TYPE_FP16", "F8_E4M3",
// "tensor(float16)" and "onnx.TensorProto.FLOAT".
//
// Sizes are in bits: "i8" is I8, not NumPy's code for int64. A name on which
// those libraries disagree, such as "float", gets an error that lists the
// choices. Every error wraps [ErrInvalid].
func Parse(name string) (DType, error) {
	library, bare := splitNamespace(strings.ToLower(strings.TrimSpace(name)))
	qualified := library + "." + bare
	for d := DType(1); d.IsValid(); d++ {
		if strings.EqualFold(bare, d.String()) {
			return d, nil
		}
		for alias := range strings.FieldsSeq(d.describe().aliases) {
			if alias == bare || alias == qualified {
				return d, nil
			}
		}
	}
	if choices := meanings(bare); choices != nil {
		return 0, fmt.Errorf("%w: the name %q is ambiguous; choose one of %s", ErrInvalid, name, join(choices))
	}
	return 0, fmt.Errorf("%w: unknown name %.64q; the dtypes are %s", ErrInvalid, name, join(All()))
}

// namespaces lists what libraries write around a dtype's name, in lower case.
// The library decides what a name such as "float" means.
var namespaces = [...]struct{ library, prefix, suffix string }{
	{"torch", "torch.", ""},
	{"numpy", "numpy.", ""},
	{"numpy", "np.", ""},
	{"numpy", "ml_dtypes.", ""},
	{"triton", "tl.", ""},
	{"triton", "triton.language.", ""},
	{"triton", "type_", ""},
	{"onnx", "tensor(", ")"},
	{"onnx", "tensorproto.datatype.", ""},
	{"onnx", "tensorproto.", ""},
	{"onnx", "onnx.tensorproto.datatype.", ""},
	{"onnx", "onnx.tensorproto.", ""},
	{"onnx", "onnx_tensor_element_data_type_", ""},
}

func splitNamespace(name string) (library, bare string) {
	for _, n := range namespaces {
		rest, hasPrefix := strings.CutPrefix(name, n.prefix)
		if bare, hasSuffix := strings.CutSuffix(rest, n.suffix); hasPrefix && hasSuffix {
			return n.library, bare
		}
	}
	return "", name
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
