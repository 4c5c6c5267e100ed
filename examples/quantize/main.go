// Quantize prints each scheme's size and error on the same weights: seeded
// normal ones, or a float tensor of any file that package formats opens.
//
// Usage:
//
//	go run ./examples/quantize [FILE TENSOR]
package main

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats"
	"github.com/tensorbuf/tensorbuf/quant"
	"github.com/tensorbuf/tensorbuf/tensor"
)

var schemes = []struct {
	name   string
	scheme quant.Scheme
}{
	{"MXINT8", quant.MXINT8},
	{"MXFP8E4M3", quant.MXFP8E4M3},
	{"MXFP8E4M3, RCeil", quant.MXFP8E4M3.WithRule(quant.RCeil)},
	{"MXFP8E5M2", quant.MXFP8E5M2},
	{"FP8 per tensor", quant.FP8(quant.PerTensor())},
	{"FP8 per row", quant.FP8(quant.PerAxis(0))},
	{"FP8Block", quant.FP8Block},
	{"I8 per tensor", quant.Affine(dtype.I8, quant.PerTensor())},
	{"I8 per row", quant.Affine(dtype.I8, quant.PerAxis(0))},
	{"MXFP6E2M3", quant.MXFP6E2M3},
	{"MXFP6E3M2", quant.MXFP6E3M2},
	{"U4 per 32", quant.Affine(dtype.U4, quant.Runs(-1, 32))},
	{"I4 per 32", quant.Affine(dtype.I4, quant.Runs(-1, 32))},
	{"NVFP4", quant.NVFP4},
	{"MXFP4", quant.MXFP4},
	{"MXFP4, Ceil", quant.MXFP4.WithRule(quant.Ceil)},
	{"MXFP4, Even", quant.MXFP4.WithRule(quant.Even)},
	{"MXFP4, RCeil", quant.MXFP4.WithRule(quant.RCeil)},
}

func main() {
	if err := run(os.Stdout, os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "quantize:", err)
		os.Exit(1)
	}
}

func run(w io.Writer, args []string) (err error) {
	if len(args) == 0 {
		return printTable(w, seededWeights(256, 1024))
	}
	if len(args) != 2 {
		return errors.New("give a file and the name of a tensor in it (tensorbuf info lists them), or neither")
	}
	file, err := formats.Open(args[0])
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	weights, err := file.Tensor(args[1])
	if err != nil {
		return err
	}
	return printTable(w, weights)
}

func seededWeights(rows, columns int) *tensor.Tensor {
	random := rand.New(rand.NewPCG(1, 2))
	values := make([]float32, rows*columns)
	for i := range values {
		values[i] = float32(0.02 * random.NormFloat64())
	}
	return tensor.Must(tensor.FromSlice(values, rows, columns))
}

// printTable writes a Markdown table with a row for each scheme.
func printTable(w io.Writer, weights *tensor.Tensor) error {
	rms, err := rootMeanSquare(weights)
	if err != nil {
		return err
	}
	var table strings.Builder
	table.WriteString(fmt.Sprintf("%v %v, RMS %.3g\n\n", weights.DType(), weights.Shape(), rms) +
		"| Scheme           | Bits per weight | RMS error | Largest error |\n" +
		"| ---------------- | --------------: | --------: | ------------: |\n")
	for _, s := range schemes {
		bits, loss, err := roundTrip(weights, s.scheme)
		if errors.Is(err, tensor.ErrAxis) {
			continue // a vector has no tiles
		}
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		fmt.Fprintf(&table, "| %-16s | %15.3f | %8.2f%% | %13.2e |\n", s.name, bits, 100*loss.RMSError/rms, loss.MaxError)
	}
	_, err = io.WriteString(w, table.String())
	return err
}

// rootMeanSquare refuses weights against which an error would mean nothing.
func rootMeanSquare(weights *tensor.Tensor) (float64, error) {
	if !weights.DType().IsFloat() {
		return 0, fmt.Errorf("the weights must be floats, not %v", weights.DType())
	}
	zeros, err := tensor.Must(tensor.Zeros(dtype.F32)).BroadcastTo(weights.Shape()...)
	if err != nil {
		return 0, err
	}
	distance, err := tensor.Compare(weights, zeros)
	switch {
	case err != nil:
		return 0, err
	case distance.Finite < weights.Len():
		return 0, fmt.Errorf("%d of the weights are NaN or Inf", weights.Len()-distance.Finite)
	case distance.RMSError == 0:
		return 0, errors.New("the tensor is empty, or all zeros")
	}
	return distance.RMSError, nil
}

// roundTrip returns the bits that a scheme stores for each weight, scales included, and what it loses.
func roundTrip(weights *tensor.Tensor, s quant.Scheme) (bits float64, loss tensor.Loss, err error) {
	q, err := quant.Quantize(weights, s)
	if err != nil {
		return 0, loss, err
	}
	for _, part := range []*tensor.Tensor{q.Elements, q.Scales, q.ZeroPoints, q.TensorScale} {
		if part != nil {
			bits += float64(part.Len()) * float64(part.DType().BitSize())
		}
	}
	// F64 holds every value that comes back, so the error is the scheme's alone.
	restored, err := q.Dequantize(dtype.F64)
	if err != nil {
		return 0, loss, err
	}
	loss, err = tensor.Compare(weights, restored)
	return bits / float64(weights.Len()), loss, err
}
