package main

import (
	"fmt"
	"math"
	"sync"

	"github.com/tphakala/simd/f16"
	"github.com/tphakala/simd/f32"
	"github.com/tphakala/simd/i8"
	"github.com/x448/float16"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// A castPeer returns its way to cast src into dst, or nothing if it lacks the
// pair. A Python peer knows src under that name, and makes a dst of its own.
type castPeer func(dst, src *tensor.Tensor) []contender

var allCastPeers = []castPeer{torchCast, numpyCast, onnxCast, x448Cast, tphakalaCast}

func pythonDst(dst *tensor.Tensor) string {
	return fmt.Sprintf("dst = zeros(src.shape, %q)\n", dst.DType())
}

func torchCast(dst, _ *tensor.Tensor) []contender {
	return []contender{{
		name: "PyTorch", python: torchEnv,
		setup: pythonDst(dst) + "dst, src = as_torch(dst), as_torch(src)",
		stmt:  "dst.copy_(src)",
	}}
}

func numpyCast(dst, src *tensor.Tensor) []contender {
	name := "NumPy"
	if pairOf(dst, src).needsMLDtypes() {
		name = "ml_dtypes"
	}
	return []contender{{
		name: name, python: torchEnv,
		setup: pythonDst(dst) + `if not np.can_cast(src.dtype, dst.dtype, "unsafe"): raise Unsupported`,
		stmt:  `np.copyto(dst, src, casting="unsafe")`,
	}}
}

func mlDtypesCast(dst, src *tensor.Tensor) []contender {
	if !pairOf(dst, src).needsMLDtypes() {
		return nil
	}
	return numpyCast(dst, src)
}

func onnxCast(dst, _ *tensor.Tensor) []contender {
	return []contender{{
		name: "ONNX Runtime", python: onnxEnv,
		setup: pythonDst(dst) + `
with unsupported_if(Exception, "is not currently registered or supported"):
    session, binding = onnx_bind("Cast", dst, src, threads=threads, to=onnx_type(dst))`,
		stmt: "session.run_with_iobinding(binding)",
	}}
}

// x448Loops has the loops between F16 and each Go type, through float32.
var x448Loops = map[dtype.DType]func(dst, src *tensor.Tensor) loop{
	dtype.F64: x448Loop[float64], dtype.F32: x448Loop[float32],
	dtype.U8: x448Loop[uint8], dtype.I8: x448Loop[int8],
	dtype.I32: x448Loop[int32], dtype.I64: x448Loop[int64],
}

type number interface {
	float64 | float32 | uint8 | int8 | int32 | int64
}

func x448Cast(dst, src *tensor.Tensor) []contender {
	for other, build := range x448Loops {
		if p := pairOf(dst, src); p.has(dtype.F16) && p.has(other) {
			return []contender{{name: "x448/float16", loop: build(dst, src)}}
		}
	}
	return nil
}

func x448Loop[T number](dst, src *tensor.Tensor) loop {
	if dst.DType() == dtype.F16 {
		return onSlices(x448Narrow[T], dst, src)
	}
	return onSlices(x448Widen[T], dst, src)
}

func x448Narrow[T number](dst []float16.Float16, src []T) {
	dst = dst[:len(src)]
	for i, v := range src {
		dst[i] = float16.Fromfloat32(float32(v))
	}
}

func x448Widen[T number](dst []T, src []float16.Float16) {
	dst = dst[:len(src)]
	for i, h := range src {
		dst[i] = T(h.Float32())
	}
}

func tphakalaCast(dst, src *tensor.Tensor) []contender {
	var l loop
	switch pairOf(dst, src) {
	case pair{dtype.F32, dtype.F16}:
		l = onSlices(f16.FromFloat32Slice, dst, src)
	case pair{dtype.F16, dtype.F32}:
		l = onSlices(f16.ToFloat32Slice, dst, src)
	case pair{dtype.I8, dtype.I32}:
		l = onSlices(i8.ToInt32, dst, src)
	case pair{dtype.I32, dtype.F32}:
		l = onSlices(func(d []float32, s []int32) { f32.Int32ToFloat32Scale(d, s, 1) }, dst, src)
	case pair{dtype.F32, dtype.I32}:
		const largest = 1<<31 - 128 // the largest float32 that fits
		l = onSlices(func(d []int32, s []float32) { f32.Float32ToInt32ScaleClamp(d, s, 1, 0, math.MinInt32, largest) }, dst, src)
	case pair{dtype.F32, dtype.U8}:
		l = onSlices(func(d []uint8, s []float32) { f32.Float32ToUint8Bucket(d, s, 1, 0, 256) }, dst, src)
	default:
		return nil
	}
	return []contender{{name: "tphakala/simd", loop: l}}
}

// onSlices makes a loop of a function over the tensors' own memory.
func onSlices[D, S dtype.Element](convert func([]D, []S), dst, src *tensor.Tensor) loop {
	d, s := elementsOf[D](dst), elementsOf[S](src)
	return func(calls int) error {
		for range calls {
			convert(d, s)
		}
		return nil
	}
}

// plainCopies returns copies that read and write as many bytes in all as the cast of src into dst.
func plainCopies(dst, src *tensor.Tensor, threads int) []contender {
	size := (len(bytesOf(dst)) + len(bytesOf(src))) / 2 &^ 3 // a whole number of float32s
	from, to := standardNormal.sample(dtype.F32, size/4), must(tensor.Zeros(dtype.F32, size/4))
	fromBytes, toBytes := bytesOf(from), bytesOf(to)
	return []contender{
		{name: "tensor.Copy", loop: copyLoop(to, from)},
		{name: "Go's copy", loop: always(func() {
			var parts sync.WaitGroup
			for i := range threads {
				start, end := i*size/threads, (i+1)*size/threads
				parts.Go(func() { copy(toBytes[start:end], fromBytes[start:end]) })
			}
			parts.Wait()
		})},
		{
			name: "PyTorch's copy_", python: torchEnv,
			setup: fmt.Sprintf(`dst, src = (as_torch(zeros([%d], "F32")) for _ in range(2)); src.fill_(1.5)`, size/4),
			stmt:  "dst.copy_(src)",
		},
	}
}
