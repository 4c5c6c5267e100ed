package checkpoint_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/checkpoint"
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/testenv"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// A loadJob is a folder for testdata/load_models.py to load and run. Distances are
// the RMS error of the logits, as a fraction of their RMS value.
type loadJob struct {
	Folder    string
	Reference string // the same weights, as we dequantize them
	Original  string

	name         string
	dtype        string // PyTorch's name for the dtype that the model must load in
	isNVFP4      bool
	fromOriginal float64
}

type loadResult struct {
	DType                       string
	Faults                      []string // missing, unexpected and mismatched keys, or an exception
	WeightError                 float64  // the largest relative one, against the reference
	FromReference, FromOriginal float64
}

// layoutDistances bounds how far each layout moves the logits. Wrong weights move a trained model's by 1 or more.
var layoutDistances = map[checkpoint.Layout]float64{
	checkpoint.Int8Channel: 0.15,
	checkpoint.FP8Tensor:   0.2,
	checkpoint.FP8Channel:  0.2,
	checkpoint.FP8Block:    0.2,
	checkpoint.Int4Group:   0.5,
	checkpoint.NVFP4:       0.5,
	checkpoint.MXFP4:       0.6,
}

// roundingDistance bounds the effect of BF16 arithmetic, which any change to a weight's last bit stirs up.
const roundingDistance = 0.08

// nvfp4Error is one step of BF16. The library rounds the quotient of NVFP4's two scales
// before it multiplies, and we round once. Every other layout must give the same bits.
const nvfp4Error = 0x1p-7

func runScript(t *testing.T, script string, stdin []byte, args ...string) []byte {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testenv.Transformers(t), append([]string{"-B", filepath.Join("testdata", script)}, args...)...)
	cmd.Env = append(os.Environ(), "HF_HUB_OFFLINE=1", "TQDM_DISABLE=1")
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, stderr.Bytes()[max(0, stderr.Len()-4000):])
	}
	return output
}

// A loadPlan converts models, and collects the folders so that one Python process loads them all.
type loadPlan struct {
	t    *testing.T
	jobs []loadJob
}

// convert returns a new folder. If that fails, the test goes on, and the folder's job fails too.
func (p *loadPlan) convert(in string, opts ...checkpoint.Option) string {
	p.t.Helper()
	out := filepath.Join(p.t.TempDir(), "model") + string(filepath.Separator)
	if _, err := checkpoint.Convert(p.t.Context(), in, out, opts...); err != nil {
		p.t.Errorf("converting %s: %v", in, err)
	}
	return out
}

// refuse checks that a conversion fails for want of a loader, and writes nothing.
func (p *loadPlan) refuse(name, in string, opts ...checkpoint.Option) {
	p.t.Helper()
	out := filepath.Join(p.t.TempDir(), "model") + string(filepath.Separator)
	if _, err := checkpoint.Convert(p.t.Context(), in, out, opts...); !errors.Is(err, checkpoint.ErrNoLoader) {
		p.t.Errorf("%s: got %v, want ErrNoLoader", name, err)
	}
	if _, err := os.Stat(out); !errors.Is(err, fs.ErrNotExist) {
		p.t.Errorf("%s: the refusal left an output: %v", name, err)
	}
}

// cast takes a BF16 model to F16 and back. Only weights below F16's normal range change.
func (p *loadPlan) cast(name, original string) {
	half := p.convert(original, checkpoint.WithDType(dtype.F16))
	back := p.convert(half, checkpoint.WithDType(dtype.BF16))
	p.jobs = append(p.jobs,
		loadJob{half, half, original, name + "/f16", "torch.float16", false, roundingDistance},
		loadJob{back, back, original, name + "/f16 and back", "torch.bfloat16", false, roundingDistance})
}

// quantize takes a model whose dtype is dt to a layout and back.
func (p *loadPlan) quantize(name, original string, dt dtype.DType, layout checkpoint.Layout, opts ...checkpoint.Option) (folder string) {
	folder = p.convert(original, append(opts, checkpoint.WithLayout(layout))...)
	back := p.convert(folder, checkpoint.WithDequantize(dt))
	name += "/" + string(layout)
	if countQuantized(p.t, folder) == 0 || countQuantized(p.t, back) != 0 {
		p.t.Errorf("%s: want quantized weights on the way there, and none on the way back", name)
	}
	torchNames := map[dtype.DType]string{dtype.BF16: "torch.bfloat16", dtype.F16: "torch.float16", dtype.F32: "torch.float32"}
	p.jobs = append(p.jobs, loadJob{folder, back, original, name, torchNames[dt], layout == checkpoint.NVFP4, layoutDistances[layout]})
	return folder
}

func (p *loadPlan) load() {
	request, err := json.Marshal(p.jobs)
	if err != nil {
		p.t.Fatal(err)
	}
	var results []loadResult
	if err := json.Unmarshal(runScript(p.t, "load_models.py", request), &results); err != nil || len(results) != len(p.jobs) {
		p.t.Fatalf("got %d results for %d jobs: %v", len(results), len(p.jobs), err)
	}
	for i, job := range p.jobs {
		p.t.Run(job.name, func(t *testing.T) {
			got := results[i]
			if len(got.Faults) > 0 {
				t.Fatal(strings.Join(got.Faults[:min(5, len(got.Faults))], "\n"))
			}
			t.Logf("%.2g from our dequantized weights, %.2g from the original", got.FromReference, got.FromOriginal)
			if got.DType != job.dtype {
				t.Errorf("loaded as %s, want %s", got.DType, job.dtype)
			}
			var weightError, fromReference float64
			if job.isNVFP4 {
				weightError, fromReference = nvfp4Error, roundingDistance
			}
			if got.WeightError > weightError {
				t.Errorf("a weight is off by %g of its value, want at most %g", got.WeightError, weightError)
			}
			if got.FromReference > fromReference || got.FromOriginal > job.fromOriginal {
				t.Errorf("want distances of at most %g and %g", fromReference, job.fromOriginal)
			}
		})
	}
}

func openForPeer(t *testing.T, path string) *checkpoint.Model {
	t.Helper()
	m, err := checkpoint.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = m.Close() })
	return m
}

func countQuantized(t *testing.T, path string) (count int) {
	t.Helper()
	for _, w := range openForPeer(t, path).Weights() {
		if w.Layout != "" {
			count++
		}
	}
	return count
}

func TestExhaustiveTinyModelsLoadInTransformers(t *testing.T) {
	dir := t.TempDir()
	runScript(t, "tiny_models.py", nil, dir)
	t.Parallel()
	p := &loadPlan{t: t}

	all := checkpoint.Layouts()
	fp8 := []checkpoint.Layout{checkpoint.FP8Tensor, checkpoint.FP8Channel, checkpoint.FP8Block}
	forExperts := []checkpoint.Layout{checkpoint.FP8Tensor, checkpoint.FP8Channel, checkpoint.Int8Channel, checkpoint.Int4Group, checkpoint.MXFP4}
	for _, family := range []struct {
		name  string
		loads []checkpoint.Layout
	}{
		{"llama", all}, {"qwen3", all}, {"gpt-neox", all}, {"mamba", all},
		{"bert", all}, {"whisper", all}, {"vit", all}, {"llava", all},
		{"mixtral", forExperts}, {"deepseek-v3", forExperts}, {"t5", fp8},
		{"gpt-oss", []checkpoint.Layout{checkpoint.MXFP4}}, {"gpt2", nil},
	} {
		original := filepath.Join(dir, family.name)
		p.cast(family.name, original)
		for _, layout := range all {
			if slices.Contains(family.loads, layout) {
				p.quantize(family.name, original, dtype.BF16, layout)
			} else {
				p.refuse(family.name+"/"+string(layout), original, checkpoint.WithLayout(layout))
			}
		}
	}

	llama := filepath.Join(dir, "llama")
	for _, dt := range []dtype.DType{dtype.F16, dtype.F32} {
		name, original := "llama in "+dt.String(), p.convert(llama, checkpoint.WithDType(dt))
		for _, layout := range all {
			if layout == checkpoint.MXFP4 || layout == checkpoint.NVFP4 {
				p.refuse(name+"/"+string(layout), original, checkpoint.WithLayout(layout))
			} else {
				p.quantize(name, original, dt, layout)
			}
		}
	}
	halfGPTOSS := p.convert(filepath.Join(dir, "gpt-oss"), checkpoint.WithDType(dtype.F16))
	p.quantize("gpt-oss in F16", halfGPTOSS, dtype.F16, checkpoint.MXFP4)

	for _, layout := range []checkpoint.Layout{checkpoint.FP8Channel, checkpoint.Int4Group} {
		with := checkpoint.WithLayout(layout)
		p.quantize("llama with its head", llama, dtype.BF16, layout, checkpoint.WithOnly("lm_head.weight", "*.mlp.*"))
		p.quantize("gpt-neox with its head", filepath.Join(dir, "gpt-neox"), dtype.BF16, layout, checkpoint.WithOnly("embed_out.weight"))
		p.quantize("llava but for a layer", filepath.Join(dir, "llava"), dtype.BF16, layout, checkpoint.WithSkip("*.layers.0.*"))
		p.refuse("mixtral but for an expert", filepath.Join(dir, "mixtral"), with, checkpoint.WithSkip("*.experts.0.*"))
		p.refuse("vit but for a renamed layer", filepath.Join(dir, "vit"), with, checkpoint.WithSkip("*.query.*"))
	}

	small := checkpoint.WithMaxShardSize(50_000)
	sharded := p.convert(llama, small)
	for _, folder := range []string{sharded, p.quantize("llama in shards", llama, dtype.BF16, checkpoint.NVFP4, small)} {
		if shards, _ := filepath.Glob(filepath.Join(folder, "*.safetensors")); len(shards) < 3 {
			t.Errorf("got shards %v, want three or more", shards)
		}
	}
	joined := p.convert(sharded, checkpoint.WithMaxShardSize(1<<30))
	p.jobs = append(p.jobs,
		loadJob{sharded, llama, llama, "llama/sharded", "torch.bfloat16", false, 0},
		loadJob{joined, llama, llama, "llama/joined again", "torch.bfloat16", false, 0})
	p.load()
}

func TestExhaustiveSmolLM2LoadsInTransformers(t *testing.T) {
	testenv.Transformers(t)
	original := testenv.SmolLM2(t)
	t.Parallel()
	p := &loadPlan{t: t}
	p.cast("smollm2", original)
	for _, layout := range checkpoint.Layouts() {
		folder := p.quantize("smollm2", original, dtype.BF16, layout)
		if got, want := countQuantized(t, folder), 30*7; got != want {
			t.Errorf("%s: %d weights are quantized, want the %d of the decoder layers", layout, got, want)
		}
		if _, err := os.Stat(filepath.Join(folder, "tokenizer.json")); err != nil {
			t.Error(err)
		}
	}
	p.load()
}

func TestExhaustiveReadsWhatCompressedTensorsWrites(t *testing.T) {
	dir := t.TempDir()
	runScript(t, "compress_models.py", nil, dir)
	files, err := filepath.Glob(filepath.Join(dir, "*.safetensors"))
	if err != nil || len(files) == 0 {
		t.Fatalf("the script wrote no model: %v", err)
	}
	for _, file := range files {
		folder := strings.TrimSuffix(file, ".safetensors")
		t.Run(filepath.Base(folder), func(t *testing.T) {
			if got, want := countQuantized(t, folder), 2*7; got != want {
				t.Errorf("%d weights are quantized, want %d", got, want)
			}
			ours, theirs := openForPeer(t, folder), openForPeer(t, file)
			tolerance := 0.0
			if strings.HasPrefix(filepath.Base(folder), "nvfp4") {
				tolerance = nvfp4Error
			}
			for _, w := range theirs.Weights() {
				got, want := readAsBF16(t, ours, w.Name), readAsBF16(t, theirs, w.Name)
				if !slices.EqualFunc(got, want, func(x, y float64) bool { return math.Abs(x-y) <= tolerance*math.Abs(y) }) {
					t.Errorf("%s differs from the library's values", w.Name)
				}
			}
		})
	}
}

func readAsBF16(t *testing.T, m *checkpoint.Model, name string) (values []float64) {
	t.Helper()
	weight, err := m.Read(name, dtype.BF16)
	if err != nil {
		t.Fatal(err)
	}
	for v, err := range tensor.Values[dtype.BFloat16](weight) {
		if err != nil {
			t.Fatal(err)
		}
		values = append(values, float64(v.Float32()))
	}
	return values
}
