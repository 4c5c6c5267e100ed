package main

import (
	"encoding/json"
	"maps"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/examples/decode/llm"
	"github.com/tensorbuf/tensorbuf/internal/testenv"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func greedy(t *testing.T, n int, args ...string) (tokens []int64) {
	model, prompt, err := open(args)
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	for token, err := range llm.Generate(t.Context(), model, prompt, llm.Sampler{}) {
		if err != nil {
			t.Fatal(err)
		}
		if tokens = append(tokens, token); len(tokens) == n {
			break
		}
	}
	return tokens
}

// checkDraws compares how often each token is drawn with its probability.
func checkDraws(t *testing.T, logits []float32, temperature float64, topP float32, want map[int64]float64) {
	const draws = 2000
	sampler := llm.Sampler{Temperature: temperature, TopP: topP, Random: rand.New(rand.NewPCG(1, 2))}
	counts := map[int64]float64{}
	for range draws {
		token, err := sampler.Next(tensor.Must(tensor.FromSlice(logits, 1, 1, -1)))
		if err != nil {
			t.Fatal(err)
		}
		counts[token]++
	}
	if got, want := slices.Sorted(maps.Keys(counts)), slices.Sorted(maps.Keys(want)); !slices.Equal(got, want) {
		t.Errorf("top-p %v drew the tokens %v, want %v", topP, got, want)
	}
	for token, p := range want {
		if math.Abs(counts[token]-p*draws) > 4*math.Sqrt(draws*p*(1-p)) {
			t.Errorf("top-p %v drew token %d %v times, want about %.0f", topP, token, counts[token], p*draws)
		}
	}
}

func TestTheSampleCounts(t *testing.T) {
	testenv.ONNXRuntime(t)
	if got, want := greedy(t, 13), []int64{3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTopPKeepsTheFewestTokens(t *testing.T) {
	var logits []float32
	for _, p := range []float64{0.1, 0.4, 0, 0.2, 0.3} {
		logits = append(logits, float32(2*math.Log(p)))
	}
	checkDraws(t, logits, 2, 0.01, map[int64]float64{1: 1})
	checkDraws(t, logits, 2, 0.69, map[int64]float64{1: 4. / 7, 4: 3. / 7})
	checkDraws(t, logits, 2, 0.71, map[int64]float64{1: 4. / 9, 4: 3. / 9, 3: 2. / 9})
	checkDraws(t, logits, 2, 1, map[int64]float64{1: 0.4, 4: 0.3, 3: 0.2, 0: 0.1})
}

func TestNaNIsNotSampled(t *testing.T) {
	logits := tensor.Must(tensor.FromSlice([]float64{1, math.NaN()}, 1, 1, 2))
	if token, err := (llm.Sampler{Temperature: 1, TopP: 0.9}).Next(logits); err == nil {
		t.Errorf("it drew %d", token)
	}
}

func TestExhaustiveSmolLM2MatchesTransformers(t *testing.T) {
	python, model := testenv.Transformers(t), filepath.Join(t.TempDir(), "model.onnx")
	testenv.ONNXRuntime(t)
	want := testenv.Script[struct {
		Prompt  json.RawMessage
		Greedy  []int64
		Logits  []float32
		Nucleus map[int64]float64
	}](t, python, "testdata/peer.py", testenv.SmolLM2(t), model)
	if got := greedy(t, len(want.Greedy), model, string(want.Prompt)); !slices.Equal(got, want.Greedy) {
		t.Errorf("got %v, want %v", got, want.Greedy)
	}
	checkDraws(t, want.Logits, 0.8, 0.9, want.Nucleus)
	t.Logf("%d greedy tokens, and a nucleus of %d", len(want.Greedy), len(want.Nucleus))
}
