package main

import (
	"encoding/json"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/tensorbuf/tensorbuf/examples/embeddings/search"
	"github.com/tensorbuf/tensorbuf/internal/testenv"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func embedAll(t *testing.T, args ...string) *tensor.Tensor {
	testenv.ONNXRuntime(t)
	model, texts, err := open(args)
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	return tensor.Must(search.Embed(t.Context(), model, texts...))
}

// rank orders the vectors that follow the queries by their nearness to one query.
func rank(t *testing.T, format search.Format, vectors *tensor.Tensor, queries, query int) []int64 {
	table := tensor.Must(format.Encode(tensor.Must(vectors.Narrow(0, queries, vectors.Dim(0)-queries))))
	nearest, err := format.Nearest(table, tensor.Must(vectors.Select(0, query)), math.MaxInt)
	if err != nil {
		t.Fatal(err)
	}
	return nearest
}

func TestTextsThatShareMoreTokensAreNearer(t *testing.T) {
	vectors := embedAll(t)
	for _, format := range search.Formats {
		if got, want := rank(t, format, vectors, 1, 0)[:3], []int64{2, 4, 1}; !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", format.Name, got, want)
		}
	}
}

func TestExhaustiveMiniLMMatchesPython(t *testing.T) {
	const queries = 4
	tokenizers, folder := testenv.Transformers(t), testenv.MiniLM(t)
	model := filepath.Join(folder, "onnx", "model.onnx")
	tokens := string(testenv.Script[json.RawMessage](t, tokenizers, "testdata/tokens.py", folder))
	want := testenv.Script[struct {
		Vectors  []float32
		Rankings map[string][][]int64
	}](t, testenv.Python(t), "testdata/peer.py", model, tokens, strconv.Itoa(queries))

	vectors := embedAll(t, model, tokens)
	loss, err := tensor.Compare(tensor.Must(tensor.FromSlice(want.Vectors, -1, 384)), vectors)
	if t.Logf("the vectors differ by at most %.2g", loss.MaxError); err != nil || !(loss.MaxError < 2e-6) || loss.Finite != vectors.Len() {
		t.Errorf("the vectors are not Python's: %+v, %v", loss, err)
	}
	for _, format := range search.Formats {
		for query := range queries {
			// Each query is answered by the text with the same number.
			got, want := rank(t, format, vectors, queries, query), want.Rankings[format.Name][query]
			if !slices.Equal(got, want) || got[0] != int64(query) {
				t.Errorf("%s, query %d: got %v, and Python %v", format.Name, query, got, want)
			}
		}
	}
}
