// Package vision classifies pictures with a model from Transformers.
package vision

import (
	"context"
	"encoding/json"
	"fmt"
	"image"
	"io/fs"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/expr"
	"github.com/tensorbuf/tensorbuf/interop/images"
	"github.com/tensorbuf/tensorbuf/interop/onnxruntime"
	"github.com/tensorbuf/tensorbuf/ops"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// A Classifier does the work before and after a model. Goroutines may share one.
type Classifier struct {
	pipeline images.Pipeline
	labels   map[int]string
}

// A Guess is one class that a picture may show.
type Guess struct {
	Label       string
	Probability float32
}

// Load reads preprocessor_config.json and config.json from a model's folder.
func Load(folder fs.FS) (*Classifier, error) {
	text, err := fs.ReadFile(folder, "preprocessor_config.json")
	if err != nil {
		return nil, err
	}
	pipeline, err := images.ParsePipeline(text)
	if err != nil {
		return nil, err
	}
	if text, err = fs.ReadFile(folder, "config.json"); err != nil {
		return nil, err
	}
	var config struct{ ID2Label map[int]string }
	if err := json.Unmarshal(text, &config); err != nil {
		return nil, fmt.Errorf("config.json: %w", err)
	}
	return &Classifier{pipeline, config.ID2Label}, nil
}

// Classify gives the k likeliest classes of a picture.
func (c *Classifier) Classify(ctx context.Context, model *onnxruntime.Session, picture image.Image, k int) ([]Guess, error) {
	scope := tensor.NewScope()
	defer scope.Close()
	pixels, err := c.Pixels(scope, picture)
	if err != nil {
		return nil, err
	}
	outputs, err := model.Run(ctx, map[string]*tensor.Tensor{"pixel_values": pixels}, "logits")
	if err != nil {
		return nil, err
	}
	return c.Best(outputs["logits"], k)
}

// Pixels resizes, crops and normalizes a picture into a batch of one.
func (c *Classifier) Pixels(scope *tensor.Scope, picture image.Image) (*tensor.Tensor, error) {
	pipeline := c.pipeline
	pipeline.Options.Scope = scope
	pixels, _, err := pipeline.ToTensor(picture, dtype.F32)
	if err != nil {
		return nil, err
	}
	return pixels.Unsqueeze(0)
}

// Best gives the k likeliest classes from logits [1, classes].
func (c *Classifier) Best(logits *tensor.Tensor, k int) ([]Guess, error) {
	probabilities, err := expr.Of(logits).Squeeze(0).Softmax(0).Eval()
	if err != nil {
		return nil, err
	}
	values, classes, err := ops.TopK(nil, nil, probabilities, 0, min(k, probabilities.Len()))
	if err != nil {
		return nil, err
	}
	guesses := make([]Guess, values.Len())
	for i := range guesses {
		class, err := tensor.At[int](classes, i)
		if err != nil {
			return nil, err
		}
		guesses[i].Label = c.labels[class]
		if guesses[i].Probability, err = tensor.At[float32](values, i); err != nil {
			return nil, err
		}
	}
	return guesses, nil
}
