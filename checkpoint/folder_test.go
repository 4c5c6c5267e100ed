package checkpoint

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/internal/safepath"
	"github.com/tensorbuf/tensorbuf/internal/testenv"
)

const llamaConfig = "\ufeff" + `{"model_type": "llama", "torch_dtype": "bfloat16", "limit": [0.0, Infinity], "note": "NaN", "eps": 1e-05}`

func saveLlama(t *testing.T, folder string) {
	t.Helper()
	put(t, folder+"/config.json", llamaConfig)
	save(t, folder+"/", nil, archive.NewItem("model.embed_tokens.weight", noise(dtype.BF16, 8, 64)),
		archive.NewItem("model.layers.0.mlp.up_proj.weight", noise(dtype.BF16, 128, 64)),
		archive.NewItem("model.layers.0.mlp.down_proj.weight", noise(dtype.BF16, 64, 128)))
}

func wantConfig(t *testing.T, folder string, phrases ...string) {
	t.Helper()
	config := strings.Join(strings.Fields(contentOf(t, folder+"/config.json")), "")
	for _, phrase := range phrases {
		if absent, isNegated := strings.CutPrefix(phrase, "!"); strings.Contains(config, absent) == isNegated {
			t.Errorf("want %s in %s", phrase, config)
		}
	}
}

func TestAFolderBecomesAFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	saveLlama(t, "in")
	for _, name := range []string{"tokenizer.json", "1_Pooling/config.json", "pytorch_model.bin", "onnx/model.onnx", ".git/config"} {
		put(t, "in/"+name, name)
	}
	report := converted(t, "in", "in/half/", WithDType(dtype.F16))
	if got := filesIn(t, "in/half"); got != "1_Pooling/config.json config.json model.safetensors tokenizer.json" ||
		!slices.Equal(report.OtherWeights, []string{"onnx", "pytorch_model.bin"}) || contentOf(t, "in/half/tokenizer.json") != "tokenizer.json" {
		t.Errorf("got %s, and %+v", got, report)
	}
	wantConfig(t, "in/half", `{"model_type":"llama","torch_dtype":"float16","limit":[0.0,Infinity],"note":"NaN","eps":1e-05}`)

	converted(t, "in/half", "small/", WithLayout(Int4Group))
	wantConfig(t, "small", `"quant_method":"compressed-tensors"`, `"group_size":64`, `"torch_dtype":"float16"`)
	converted(t, "small", "other/", WithLayout(FP8Channel))
	wantConfig(t, "other", `"strategy":"channel"`, "!group_size")
	converted(t, "other", "part/", WithDequantize(dtype.F16), WithOnly("*up_proj*"))
	wantConfig(t, "part", `"model.layers.0.mlp.up_proj"]`)
	converted(t, "other", "back/", WithDType(dtype.BF16))
	wantConfig(t, "back", "!quantization_config", `"bfloat16"`)
	refused(t, ErrNoLoader, "one layout", "other", "mixed/", WithLayout(Int4Group), WithSkip("*up_proj*"))
}

func TestWeightsAndConfigNeverDisagree(t *testing.T) {
	t.Chdir(t.TempDir())
	saveLlama(t, "plain")
	converted(t, "plain", "small/", WithLayout(FP8Tensor))
	for in, out := range map[string]string{"plain/model.safetensors": "small/", "small/model.safetensors": "plain/model.safetensors"} {
		if _, err := Convert(t.Context(), in, out, WithOverwrite()); !errors.Is(err, ErrOption) {
			t.Errorf("%s to %s: %v", in, out, err)
		}
	}
	put(t, "small/config.json", `{"quantization_config": {"quant_method": "rotated"}, "twice": 1, "twice": "\ud83d"}`)
	converted(t, "small", "joined.safetensors")
	refused(t, ErrUnknownLayout, "rotated", "joined.safetensors", "out.safetensors", WithDType(dtype.BF16))
}

func TestNoLoaderIsSaidBeforeTheWork(t *testing.T) {
	t.Chdir(t.TempDir())
	put(t, "in/config.json", `{"model_type": "gpt2"}`)
	save(t, "in/", nil, filled("h.0.mlp.c_fc.weight", dtype.BF16, 1, 32, 32))
	var events []string
	watch := []Option{
		WithLayout(FP8Tensor), WithWarning(func(string) { events = append(events, "warning") }),
		WithProgress(func(_, _ int64) { events = append(events, "work") }),
	}
	refused(t, ErrNoLoader, "Linear", "in", "out/", watch...)
	converted(t, "in", "out/", append(watch, WithWeightsOnly())...)
	if got := filesIn(t, "out"); got != "model.safetensors" || !slices.Equal(events, []string{"warning", "work"}) {
		t.Errorf("got %s after %v", got, events)
	}
}

func TestInPlaceChangesTheWholeFolder(t *testing.T) {
	testenv.PosixFiles(t)
	t.Chdir(t.TempDir())
	saveLlama(t, "m")
	converted(t, "m", "m/model.safetensors.index.json", WithLayout(Int8Channel), WithMaxShardSize(10000))
	if got := filesIn(t, "m"); got != "config.json model-00001-of-00002.safetensors model-00002-of-00002.safetensors model.safetensors.index.json" {
		t.Error(got)
	}
	put(t, "m/"+modelOptConfig, "{}")
	converted(t, "m/model.safetensors.index.json", "m", WithLayout(FP8Tensor), WithMaxShardSize(1<<20))
	if got := filesIn(t, "m"); got != "config.json model.safetensors" {
		t.Error(got)
	}
	converted(t, "m", "m", WithMaxShardSize(10000))
	converted(t, "m", "m/model.safetensors", WithDequantize(dtype.BF16))
	if got := filesIn(t, "m"); got != "config.json model.safetensors" {
		t.Error(got)
	}
	wantConfig(t, "m", "!quantization_config")
}

func TestLinksAreFollowedOnlyWithinTheModel(t *testing.T) {
	testenv.PosixFiles(t)
	t.Chdir(t.TempDir())
	saveLlama(t, "blobs")
	put(t, "blobs/words", "words")
	put(t, "private.json", `{"secret": 1}`)
	err := os.MkdirAll("snapshots/1", 0o700)
	for link, target := range map[string]string{
		"model.safetensors": "blobs/model.safetensors", "config.json": "blobs/config.json", "vocab.txt": "blobs/words", "notes.txt": "private.json",
	} {
		err = errors.Join(err, os.Symlink("../../"+target, "snapshots/1/"+link))
	}
	if err != nil {
		t.Fatal(err)
	}
	report := converted(t, "snapshots/1", "out/", WithDType(dtype.F16))
	if got := filesIn(t, "out"); got != "config.json model.safetensors vocab.txt" || !slices.Equal(report.Unfollowed, []string{"notes.txt"}) {
		t.Errorf("got %s, and %v", got, report.Unfollowed)
	}
	if err := errors.Join(os.Remove("snapshots/1/config.json"), os.Symlink("../../private.json", "snapshots/1/config.json")); err != nil {
		t.Fatal(err)
	}
	refused(t, safepath.ErrOutside, "config.json", "snapshots/1", "again/", WithDType(dtype.F16))
}

func TestAFolderThatIsNoModelKeepsItsOtherFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	save(t, "downloads/", nil, filled("w", dtype.F32, 1, 2))
	put(t, "downloads/diary.txt", "private")
	converted(t, "downloads", "out/", WithDType(dtype.F16))
	if got := filesIn(t, "out"); got != "model.safetensors" {
		t.Error(got)
	}
}
