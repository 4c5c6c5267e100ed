package checkpoint

import (
	"strings"

	"github.com/tensorbuf/tensorbuf/dtype"
)

// A role is what one of a quantized weight's tensors is for.
type role int

const (
	elementsPart role = iota
	scalesPart
	tensorScalePart
	shapePart
	codebookPart
	// A spelling that names one of the following may also do without it.
	zeroPointsPart
	groupIndexPart
	roleCount
)

// partNames gives each role a pattern for the last dotted part of its name, in
// which * stands for that of the weight. A pattern with no * serves only "weight".
type partNames [roleCount]string

// A spelling is how a family of checkpoints stores a quantized matrix. Unless it
// says otherwise, scales multiply, and the first element has a byte's lowest bits.
type spelling struct {
	names partNames
	// container lists the dtypes that the elements' tensor may have. It packs
	// elements of dtype element, if that is set.
	container []dtype.DType
	element   dtype.DType
	// scales lists the dtypes that the scales' tensor may have. U8 holds F8E8M0.
	scales []dtype.DType
	// run is the count of a row's elements that share a scale, if the spelling fixes that.
	run int
	// packing is set where spellings differ in nothing that a header shows.
	packing Packing

	// folded gives the elements one more axis, along which the bytes of a run lie.
	folded bool
	// transposesExperts stores as [expert, out, in] what the model has as [expert, in, out].
	transposesExperts bool
	// biased packs integers of 1 to 8 bits, with half their range added.
	biased bool
	// dividing stores the reciprocal of the tensor's scale.
	dividing bool
}

var (
	bytesOnly   = []dtype.DType{dtype.U8}
	float8s     = []dtype.DType{dtype.F8E4M3FN, dtype.F8E5M2, dtype.F8E4M3FNUZ, dtype.F8E5M2FNUZ}
	wideScales  = []dtype.DType{dtype.F32, dtype.BF16, dtype.F16}
	powerScales = []dtype.DType{dtype.U8, dtype.F8E8M0}
	anyScales   = []dtype.DType{dtype.F32, dtype.BF16, dtype.F16, dtype.U8, dtype.F8E8M0}
)

// The spellings that are written, and read.
var (
	gptOSS = spelling{
		names: partNames{"*.blocks", "*.scales"}, container: bytesOnly, element: dtype.F4E2M1, scales: powerScales, run: 32, folded: true,
	}
	gptOSSExperts = spelling{
		names: partNames{"*_blocks", "*_scales"}, container: bytesOnly, element: dtype.F4E2M1, scales: powerScales, run: 32, folded: true,
		transposesExperts: true,
	}
	modelOptNVFP4 = nvfp4Spelling(PackingPlain)
	deepSeekFP8   = fp8Spelling("*_scale_inv")
	scaledFP8     = fp8Spelling("*_scale")
	scaledInt8    = spelling{
		names:     partNames{elementsPart: "*", scalesPart: "*_scale", zeroPointsPart: "*_zero_point", groupIndexPart: "*_g_idx"},
		container: []dtype.DType{dtype.I8}, scales: wideScales,
	}
	compressedInt = spelling{
		names: partNames{
			elementsPart: "*_packed", scalesPart: "*_scale", shapePart: "*_shape", zeroPointsPart: "*_zero_point", groupIndexPart: "*_g_idx",
		},
		container: []dtype.DType{dtype.I32}, scales: wideScales, biased: true,
	}
	compressedNVFP4 = spelling{
		names: partNames{"*_packed", "*_scale", "*_global_scale"}, container: bytesOnly, element: dtype.F4E2M1,
		scales: []dtype.DType{dtype.F8E4M3FN}, run: 16, dividing: true,
	}
	compressedMXFP4 = mxSpelling("*_packed", "*_scale", dtype.U8, dtype.F4E2M1)
)

// spellings lists all that is read. Of two that fit a weight, the earlier wins.
var spellings = []spelling{
	gptOSS, gptOSSExperts,
	modelOptNVFP4, nvfp4Spelling(PackingTiled), nvfp4Spelling(PackingComfyUI),
	mxfp8Spelling(PackingPlain), mxfp8Spelling(PackingTiled), mxfp8Spelling(PackingComfyUI),
	deepSeekFP8, scaledFP8,
	fp8Spelling("scale_*"),  // older ComfyUI
	fp8Spelling("qscale_*"), // Mistral
	fp8Spelling("scale"),    // DeepSeek's own code
	// DeepSeek keeps pairs of FP4 in signed bytes.
	mxSpelling("*", "*_scale_inv", dtype.I8, dtype.F4E2M1), mxSpelling("*", "scale", dtype.I8, dtype.F4E2M1),
	scaledInt8, compressedInt, compressedNVFP4, compressedMXFP4,
	mxSpelling("*_packed", "*_scale", dtype.U8, dtype.F6E2M3),
	{names: partNames{elementsPart: "*_packed", scalesPart: "*_scale", codebookPart: "*_codebook"}, container: bytesOnly, scales: bytesOnly},
}

func fp8Spelling(scales string) spelling {
	return spelling{names: partNames{"*", scales}, container: float8s, scales: anyScales}
}

func mxfp8Spelling(p Packing) spelling {
	return spelling{names: partNames{"*", "*_scale"}, container: float8s, scales: powerScales, run: 32, packing: p}
}

func mxSpelling(elements, scales string, container, element dtype.DType) spelling {
	return spelling{names: partNames{elements, scales}, container: []dtype.DType{container}, element: element, scales: powerScales, run: 32}
}

func nvfp4Spelling(p Packing) spelling {
	return spelling{
		names: partNames{"*", "*_scale", "*_scale_2"}, container: bytesOnly, element: dtype.F4E2M1,
		scales: []dtype.DType{dtype.F8E4M3FN}, run: 16, packing: p,
	}
}

// partName returns the name of a weight's part, or "" if the spelling has none for it.
func (s *spelling) partName(weight string, r role) string {
	_, leaf := splitName(weight)
	pattern := s.names[r]
	if pattern == "" || !strings.Contains(pattern, "*") && leaf != "weight" {
		return ""
	}
	return sibling(weight, strings.Replace(pattern, "*", leaf, 1))
}

func (s *spelling) hasTiledScales() bool {
	return s.packing == PackingTiled || s.packing == PackingComfyUI
}

func (s *spelling) hasHighNibbleFirst() bool {
	return s.packing == PackingComfyUI && s.element == dtype.F4E2M1
}

// isExpertStack knows the names under which Transformers keeps all the experts of a layer.
func isExpertStack(name string, shape []int) bool {
	return len(shape) == 3 && (strings.HasSuffix(name, "experts.gate_up_proj") || strings.HasSuffix(name, "experts.down_proj"))
}
