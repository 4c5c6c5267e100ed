// Pooling turns a model's F16 token embeddings into one unit vector for each
// text, as half-precision bytes. A request allocates nothing.
//
// Usage:
//
//	go run ./examples/pooling
package main

import (
	"encoding/binary"
	"fmt"
	"os"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/ops"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func main() {
	// Two texts of three tokens. The second text's last two are padding.
	floats := tensor.Must(tensor.FromSlice([]float32{1, 2, 3, 4, 5, 6, 0, -2, 9, 9, 9, 9}, 2, 3, 2))
	mask := tensor.Must(tensor.FromSlice([]int64{1, 1, 1, 1, 0, 0}, 2, 3))
	p := newPooler(2, 3, 2)
	response, err := p.appendVectors(nil, tensor.Must(floats.Cast(dtype.F16)), mask)
	if err != nil {
		fmt.Fprintln(os.Stderr, "pooling:", err)
		os.Exit(1)
	}
	fmt.Printf("%v\n% x\n", p.vectors, response)
}

// A pooler holds the working memory for batches of one shape. It serves one request at a time.
type pooler struct {
	keep, keepColumn *tensor.Tensor // the mask, and a view of it that broadcasts over an embedding
	weights, counts  *tensor.Tensor
	masked, means    *tensor.Tensor
	vectors          *tensor.Tensor
	zero, one        *tensor.Tensor
}

func newPooler(texts, tokens, dim int) *pooler {
	keep := tensor.Must(tensor.Zeros(dtype.Bool, texts, tokens))
	return &pooler{
		keep:       keep,
		keepColumn: tensor.Must(keep.Unsqueeze(2)),
		weights:    tensor.Must(tensor.Zeros(dtype.F32, texts, tokens)),
		counts:     tensor.Must(tensor.Zeros(dtype.F32, texts, 1)),
		masked:     tensor.Must(tensor.Zeros(dtype.F16, texts, tokens, dim)),
		means:      tensor.Must(tensor.Zeros(dtype.F32, texts, dim)),
		vectors:    tensor.Must(tensor.Zeros(dtype.F16, texts, dim)),
		zero:       tensor.Must(tensor.Zeros(dtype.F16)),
		one:        tensor.Must(tensor.Ones(dtype.F32)),
	}
}

// appendVectors averages embeddings [texts, tokens, dim] where mask [texts, tokens]
// is not zero, and appends the normalized means as little-endian F16.
func (p *pooler) appendVectors(dst []byte, embeddings, mask *tensor.Tensor) ([]byte, error) {
	if err := p.countTokens(mask); err != nil {
		return dst, err
	}
	// Multiplying by the mask would let a NaN in the padding through.
	if _, err := ops.Select(p.masked, p.keepColumn, embeddings, p.zero); err != nil {
		return dst, err
	}
	if _, err := ops.Sum(p.means, p.masked, 1); err != nil {
		return dst, err
	}
	if _, err := ops.Div(p.means, p.means, p.counts); err != nil {
		return dst, err
	}
	if _, err := ops.Normalize(p.vectors, p.means, 1); err != nil {
		return dst, err
	}
	return p.vectors.AppendBytes(dst, binary.LittleEndian)
}

// countTokens sets keep and counts. A text with no tokens counts one, so that its vector is zero.
func (p *pooler) countTokens(mask *tensor.Tensor) error {
	if err := tensor.Copy(p.keep, mask); err != nil {
		return err
	}
	if err := tensor.Copy(p.weights, p.keep); err != nil {
		return err
	}
	if _, err := ops.Sum(p.counts, p.weights, 1); err != nil {
		return err
	}
	_, err := ops.FMax(p.counts, p.counts, p.one)
	return err
}
