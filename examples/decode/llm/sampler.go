package llm

import (
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/expr"
	"github.com/tensorbuf/tensorbuf/ops"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// A Sampler chooses tokens. The zero Sampler is greedy: it takes the likeliest.
type Sampler struct {
	Temperature float64
	TopP        float32 // It draws from the fewest tokens whose probabilities add up to this.
	Random      *rand.Rand
}

// Next chooses the token that follows the last of logits [1, tokens, vocabulary].
func (s Sampler) Next(logits *tensor.Tensor) (int64, error) {
	last := expr.Of(logits).Select(0, 0).Select(0, -1)
	if s.Temperature == 0 {
		best, err := last.ArgMax(0).Eval()
		if err != nil {
			return 0, err
		}
		return tensor.At[int64](best)
	}
	probabilities, err := last.Cast(dtype.F32).Div(expr.Const(s.Temperature)).Softmax(0).Eval()
	if err != nil {
		return 0, err
	}
	// The tokens under this floor add up to less than 1 - TopP, so they need no sorting.
	floor := float64(1-s.TopP) / float64(probabilities.Len()+1)
	ids := tensor.Must(tensor.NonZero(tensor.Must(ops.Greater(nil, probabilities, tensor.Scalar(floor)))))
	if ids.Len() == 0 {
		return 0, errors.New("the logits give no probabilities: they have a NaN or are infinite")
	}
	sorted, order, err := ops.Sort(nil, nil, tensor.Must(tensor.Take(probabilities, 0, ids)), 0, true)
	if err != nil {
		return 0, err
	}
	sums, err := tensor.Data[float32](tensor.Must(ops.CumSum(sorted, sorted, 0)))
	if err != nil {
		return 0, err
	}
	end, _ := slices.BinarySearch(sums[:len(sums)-1], s.TopP)
	drawn, _ := slices.BinarySearch(sums[:end], s.Random.Float32()*sums[end])
	index, err := tensor.At[int](order, drawn, 0)
	if err != nil {
		return 0, err
	}
	return tensor.At[int64](ids, index, 0)
}
