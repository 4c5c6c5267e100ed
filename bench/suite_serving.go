package main

import (
	"context"
	"fmt"
	"image"
	"iter"
	"math/rand/v2"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/examples/decode/llm"
	"github.com/tensorbuf/tensorbuf/examples/embeddings/search"
	"github.com/tensorbuf/tensorbuf/internal/onnx/onnxmodel"
	"github.com/tensorbuf/tensorbuf/interop/onnxruntime"
	"github.com/tensorbuf/tensorbuf/tensor"
)

var servingSuite = suite{
	name: "serving", about: "The examples' own work outside the model, for one request or step, against the usual Python: one thread",
	keepOrder: true,
	cases: func() []raceCase {
		cases := []raceCase{embedCase(1, 16), embedCase(8, 128), embedCase(32, 256)}
		for _, format := range search.Formats {
			cases = append(cases, searchCase(format, 1000), searchCase(format, 100_000))
		}
		for _, vocabulary := range []int{49152, 151936} {
			cases = append(cases, greedyCase(vocabulary), topPCase(vocabulary, 4), topPCase(vocabulary, 2))
		}
		cases = append(cases, generateCase())
		for _, size := range []image.Point{{640, 480}, {1920, 1080}} {
			cases = append(cases, classifyCase(size, false), classifyCase(size, true))
		}
		return cases
	},
}

func servingCase(name string, build func() lineup) raceCase {
	return raceCase{name: name, threads: 1, build: build}
}

func numpyServing(setup, stmt string) contender {
	return contender{name: "NumPy", python: onnxEnv, setup: setup, stmt: stmt}
}

// embedCase pads and pools as the model card of all-MiniLM-L6-v2 does, and as that is written in NumPy.
func embedCase(count, longest int) raceCase {
	return servingCase(fmt.Sprintf("Embed: pad and pool %d of up to %d tokens", count, longest), func() lineup {
		texts, lengths := make([][]int64, count), make([]int64, count)
		for i := range texts {
			texts[i] = make([]int64, longest-i*37%(longest/2))
			lengths[i] = int64(len(texts[i]))
		}
		hidden := standardNormal.sample(dtype.F32, count, longest, 384)
		const setup = "texts = [list(range(n)) for n in lengths]\n"
		const pad = `width = max(map(len, texts))
ids = np.array([t + [0] * (width - len(t)) for t in texts])
mask = np.array([[1] * len(t) + [0] * (width - len(t)) for t in texts])
feed = {'input_ids': ids, 'attention_mask': mask, 'token_type_ids': np.zeros_like(ids)}
`
		return lineup{
			inputs: inputs{"hidden": hidden, "lengths": must(tensor.FromSlice(lengths, count))},
			ours: inScope(func(s *tensor.Scope) (*tensor.Tensor, error) {
				feed := must(search.Inputs(s, texts))
				return must(search.Pool(hidden, feed["attention_mask"])).Clone()
			}),
			peers: append(torchPeer(setup+"h = as_torch(hidden)", pad+`m = torch.from_numpy(mask).unsqueeze(-1).expand(h.size()).float()
torch.nn.functional.normalize(torch.sum(h * m, 1) / torch.clamp(m.sum(1), min=1e-9), p=2, dim=1)`),
				numpyServing(setup, pad+`m = mask[:, :, None].astype(np.float32)
mean = (hidden * m).sum(1) / np.maximum(m.sum(1), 1e-9)
mean / np.linalg.norm(mean, axis=1, keepdims=True)`)),
		}
	})
}

func searchCase(format search.Format, rows int) raceCase {
	return servingCase(fmt.Sprintf("Search: 10 nearest of %d, %s", rows, format.Name), func() lineup {
		unit := distribution{deviation: 0.05}
		table, vector := must(format.Encode(unit.sample(dtype.F32, rows, 384))), unit.sample(dtype.F32, 384)
		const best = "\nbest = np.argpartition(far, 10)[:10]\nbest[np.argsort(far[best])].tolist()"
		const asTorch = "t, v = as_torch(table), as_torch(vector)"
		return lineup{
			inputs: inputs{"table": table, "vector": vector},
			ours:   repeat(func() error { return errorOf(format.Nearest(table, vector, 10)) }),
			peers: map[string][]contender{
				"F16": append(torchPeer(asTorch, "(t @ v.half()).topk(10).indices.tolist()"),
					numpyServing("", "far = -(table @ vector)"+best)),
				"I8": append(torchPeer(asTorch, "(t.float() @ (v / v.abs().max() * 127).round()).topk(10).indices.tolist()"),
					numpyServing("", "far = -(table @ np.rint(vector / np.abs(vector).max() * 127))"+best)),
				"binary": {numpyServing("words = table.view(np.uint64)",
					"far = np.bitwise_count(words ^ np.packbits(vector > 0).view(np.uint64)).sum(1)"+best)},
			}[format.Name],
		}
	})
}

const pythonTokens = `feed['input_ids'] = np.array([tokens])
feed['attention_mask'] = np.ones((1, past + len(tokens)), np.int64)
feed['position_ids'] = np.arange(past, past + len(tokens))[None]
`

const stepSetup = "feed, tokens, past, random = {}, [7], 100, np.random.default_rng(1)\n"

// stepLineup makes the inputs of one step of a decoder, and chooses a token from its logits.
func stepLineup(sampler llm.Sampler, logits *tensor.Tensor, peers ...contender) lineup {
	feed, tokens := map[string]*tensor.Tensor{}, []int64{7}
	return lineup{inputs: inputs{"logits": logits}, peers: peers, ours: inScope(func(s *tensor.Scope) (*tensor.Tensor, error) {
		if err := llm.SetTokens(feed, s, tokens, 100); err != nil {
			return nil, err
		}
		return nil, errorOf(sampler.Next(s.Use(logits)))
	})}
}

func greedyCase(vocabulary int) raceCase {
	return servingCase(fmt.Sprintf("Decode: inputs and greedy choice of %d", vocabulary), func() lineup {
		return stepLineup(llm.Sampler{}, standardNormal.sample(dtype.F32, 1, 1, vocabulary),
			numpyServing(stepSetup, pythonTokens+"int(logits[0, -1].argmax())"))
	})
}

func topPCase(vocabulary int, deviation float64) raceCase {
	return servingCase(fmt.Sprintf("Decode: inputs and top-p of %d, deviation %v", vocabulary, deviation), func() lineup {
		sampler := llm.Sampler{Temperature: 0.8, TopP: 0.9, Random: rand.New(rand.NewPCG(1, 2))}
		return stepLineup(sampler, distribution{deviation: deviation}.sample(dtype.F32, 1, 1, vocabulary),
			contender{
				name: "Transformers", python: torchEnv,
				setup: stepSetup + "from transformers import TopPLogitsWarper\nwarp, x = TopPLogitsWarper(0.9), as_torch(logits)",
				stmt:  pythonTokens + "int(torch.multinomial(warp(None, x[:, -1] / 0.8).softmax(-1), 1))",
			},
			numpyServing(stepSetup, pythonTokens+`x = logits[0, -1] / 0.8
p = np.exp(x - x.max())
p /= p.sum()
order = np.argsort(-p)
sums = np.cumsum(p[order])
int(order[np.searchsorted(sums, random.random() * sums[np.searchsorted(sums, 0.9)])])`))
	})
}

// hollowDecoder has the inputs and outputs of SmolLM2-135M. It only copies them, so
// nearly all of a step is the passing of 124 tensors.
func hollowDecoder() []byte {
	m := onnxmodel.Model{
		Outputs:      []onnxmodel.Value{{Name: "logits", DType: dtype.F32, AnyRank: true}},
		Initializers: map[string]*tensor.Tensor{"table": standardNormal.sample(dtype.F32, 1, 49152)},
		Nodes: []onnxmodel.Node{
			onnxmodel.Op("Sub", []string{"input_ids", "input_ids"}, "row"),
			onnxmodel.Op("Gather", []string{"table", "row"}, "logits"),
		},
	}
	one, open := onnxmodel.Fixed(1), onnxmodel.Unknown()
	for _, name := range []string{"input_ids", "attention_mask", "position_ids"} {
		m.Inputs = append(m.Inputs, onnxmodel.Tensor(name, dtype.I64, one, open))
	}
	for i := range 60 {
		layer := fmt.Sprint(i/2, []string{".key", ".value"}[i%2])
		past, present, dims := "past_key_values."+layer, "present."+layer, []onnxmodel.Dim{one, onnxmodel.Fixed(3), open, onnxmodel.Fixed(64)}
		m.Inputs = append(m.Inputs, onnxmodel.Tensor(past, dtype.F32, dims...))
		m.Outputs = append(m.Outputs, onnxmodel.Tensor(present, dtype.F32, dims...))
		m.Nodes = append(m.Nodes, onnxmodel.Op("Identity", []string{past}, present))
	}
	return m.Bytes()
}

func generateCase() raceCase {
	const steps = 32
	return servingCase(fmt.Sprintf("Decode: %d greedy steps through the runtime, 30 empty layers", steps), func() lineup {
		file := hollowDecoder()
		rt, err := onnxruntime.Load("")
		if err != nil {
			return lineup{ours: func(int) error { return err }}
		}
		model := must(rt.OpenBytes(file, onnxruntime.WithThreads(1)))
		return lineup{
			inputs: inputs{"file": must(tensor.FromSlice(file, -1))}, cleanUp: model.Close,
			ours: repeat(func() error { return take(llm.Generate(context.Background(), model, []int64{7}, llm.Sampler{}), steps) }),
			peers: []contender{{name: "onnxruntime", python: onnxEnv, setup: `options = ort.SessionOptions()
options.intra_op_num_threads = 1
model = ort.InferenceSession(file.tobytes(), options)
pasts = [i.name for i in model.get_inputs()[3:]]
def step(feed, tokens, past):
    feed['input_ids'] = np.array([tokens])
    feed['attention_mask'] = np.ones((1, past + len(tokens)), np.int64)
    feed['position_ids'] = np.arange(past, past + len(tokens))[None]
    logits, *presents = model.run(None, feed)
    feed.update(zip(pasts, presents))
    return [int(logits[0, -1].argmax())]`,
				stmt: fmt.Sprintf(`feed, tokens = {name: np.zeros((1, 3, 0, 64), np.float32) for name in pasts}, [7]
for past in range(%d): tokens = step(feed, tokens, past)`, steps)}},
		}
	})
}

func take(tokens iter.Seq2[int64, error], n int) error {
	for _, err := range tokens {
		if n--; n == 0 || err != nil {
			return err
		}
	}
	return nil
}
