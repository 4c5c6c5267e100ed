package main

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/examples/classify/vision"
	"github.com/tensorbuf/tensorbuf/internal/testenv"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func TestTheSkyIsBlue(t *testing.T) {
	testenv.ONNXRuntime(t)
	if guesses, err := run(t.Context(), nil); err != nil || len(guesses) != 3 || guesses[0].Label != "blue" {
		t.Errorf("got %v, %v", guesses, err)
	}
}

// photos lists JPEG files that come with Go and with a module that the library requires.
func photos(t *testing.T) []string {
	output, err := exec.CommandContext(t.Context(), "go", "list", "-f", "{{.Dir}}", "image", "golang.org/x/image/draw").Output()
	if err != nil {
		t.Fatal(err)
	}
	standard, draw, _ := strings.Cut(strings.TrimSpace(string(output)), "\n")
	return []string{
		filepath.Join(draw, "..", "testdata", "go-turns-two-280x360.jpeg"),
		filepath.Join(standard, "testdata", "video-001.q50.444.jpeg"),
		filepath.Join(standard, "testdata", "video-001.q50.420.jpeg"),
	}
}

func TestExhaustiveResNetMatchesTransformers(t *testing.T) {
	python, folder, paths := testenv.Transformers(t), t.TempDir(), photos(t)
	testenv.ONNXRuntime(t)
	results := testenv.Script[[]struct {
		Logits []float32
		vision.Guess
	}](t, python, append([]string{"testdata/peer.py", testenv.ResNet(t), folder}, paths...)...)
	model, err := openModel(os.DirFS(folder))
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	classifier, err := vision.Load(os.DirFS(folder))
	if err != nil {
		t.Fatal(err)
	}
	for i, path := range paths {
		// The PNG has libjpeg's pixels. Go's decoder rounds otherwise, and does not interpolate chroma.
		for path, tolerance := range map[string]float64{filepath.Join(folder, fmt.Sprint(i, ".png")): 1e-4, path: 1} {
			picture, err := openPicture(os.DirFS(filepath.Dir(path)), filepath.Base(path))
			if err != nil {
				t.Fatal(err)
			}
			outputs, err := model.Run(t.Context(), map[string]*tensor.Tensor{"pixel_values": tensor.Must(classifier.Pixels(nil, picture))})
			if err != nil {
				t.Fatal(err)
			}
			want := results[i]
			loss, err := tensor.Compare(tensor.Must(tensor.FromSlice(want.Logits, 1, -1)), outputs["logits"])
			if err != nil || loss.MaxError > tolerance || loss.Finite != len(want.Logits) {
				t.Errorf("%s: the logits are not Python's: %+v, %v", path, loss, err)
			}
			got, err := classifier.Classify(t.Context(), model, picture, 1)
			if err != nil || got[0].Label != want.Label || math.Abs(float64(got[0].Probability-want.Probability)) > tolerance/4 {
				t.Errorf("%s: got %v, %v; want %v", path, got, err, want.Guess)
			}
			t.Logf("%s: %v for %v; logits differ by at most %.2g, RMS %.2g", filepath.Base(path), got, want.Guess, loss.MaxError, loss.RMSError)
		}
	}
}
