package images_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/testenv"
	"github.com/tensorbuf/tensorbuf/interop/images"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// A peerCase is one call in testdata/peers.py.
type peerCase struct {
	Peer          string
	From, To      [2]int
	Filter        int
	Class, Config string
	How           images.Interpolation

	input     []byte
	got       *tensor.Tensor
	tolerance float64
}

// configs has the settings of published models first, and then the defaults and rarer settings of each class.
var configs = [][2]string{
	{"ViT", `{"do_normalize": true, "do_resize": true, "image_mean": [0.5, 0.5, 0.5], "image_std": [0.5, 0.5, 0.5], "size": 224}`},
	{"Bit", `{"crop_size": {"height": 224, "width": 224}, "do_center_crop": true, "do_convert_rgb": true, "do_normalize": true, "do_rescale": true,
		"do_resize": true, "image_mean": [0.485, 0.456, 0.406], "image_processor_type": "BitImageProcessor", "image_std": [0.229, 0.224, 0.225],
		"resample": 3, "rescale_factor": 0.00392156862745098, "size": {"shortest_edge": 256}}`},
	{"ConvNext", `{"crop_pct": 0.875, "do_normalize": true, "do_resize": true, "feature_extractor_type": "ConvNextFeatureExtractor",
		"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225], "resample": 3, "size": 224}`},
	{"Siglip", `{"image_processor_type": "SiglipImageProcessor", "processor_class": "SiglipProcessor", "resample": 3, "size": {"height": 224, "width": 224}}`},
	{"CLIP", `{"feature_extractor_type": "CLIPFeatureExtractor", "crop_size": 224, "size": 224}`},
	{"CLIP", `{"image_processor_type": "CLIPImageProcessorFast", "do_normalize": null}`},
	{"CLIP", `{"image_processor_type": "CLIPImageProcessor", "size": 40, "crop_size": {"height": 51, "width": 47}, "resample": 1}`},
	{"CLIP", `{"image_processor_type": "CLIPImageProcessor", "do_resize": false, "do_rescale": false, "do_normalize": false}`},
	{"Siglip", `{"image_processor_type": "SiglipImageProcessor", "size": 50, "resample": 0, "image_mean": 0.25}`},
	{"ViT", `{"image_processor_type": "ViTImageProcessor", "size": [30, 70]}`},
	{"ConvNext", `{"image_processor_type": "ConvNextImageProcessor"}`},
	{"DeiT", `{"image_processor_type": "DeiTImageProcessor"}`},
	{"Beit", `{"image_processor_type": "BeitImageProcessor"}`},
	{"Bit", `{"image_processor_type": "BitImageProcessor"}`},
}

func randomSize(random *rand.Rand, limit int) [2]int {
	return [2]int{1 + random.IntN(limit), 1 + random.IntN(limit)}
}

// pictures returns makers of noise that PNG stores as RGB, RGBA, gray and a translucent palette.
func pictures(random *rand.Rand) []func(image.Rectangle) image.Image {
	return []func(image.Rectangle) image.Image{
		func(r image.Rectangle) image.Image {
			m := noise(random, 0, r).(*image.RGBA)
			for i := 3; i < len(m.Pix); i += 4 {
				m.Pix[i] = 0xff
			}
			return m
		},
		func(r image.Rectangle) image.Image { return noise(random, 1, r) },
		func(r image.Rectangle) image.Image { return noise(random, 2, r) },
		func(r image.Rectangle) image.Image {
			m := noise(random, 5, r).(*image.Paletted)
			m.Palette = nil
			for i := range 256 {
				m.Palette = append(m.Palette, color.NRGBA{uint8(7 * i), uint8(31 * i), uint8(101 * i), uint8(i)})
			}
			return m
		},
	}
}

func pipelineCases(t *testing.T, random *rand.Rand) (cases []peerCase) {
	makers := pictures(random)
	add := func(c peerCase, p images.Pipeline, kind int) {
		img := makers[kind%len(makers)](image.Rect(0, 0, c.From[0], c.From[1]))
		var file bytes.Buffer
		check(t, (&png.Encoder{CompressionLevel: png.NoCompression}).Encode(&file, img))
		var err error
		c.got, _, err = p.ToTensor(img, dtype.F32)
		check(t, err)
		c.input = file.Bytes()
		cases = append(cases, c)
	}
	sizes := [][2][2]int{
		{{1000, 700}, {300, 333}}, {{5000, 9}, {7, 20}}, {{5, 900}, {9, 30}}, {{100, 100}, {55, 10}}, {{100, 100}, {55, 9}},
		{{600, 700}, {590, 300}}, {{64, 64}, {64, 20}}, {{1, 1}, {5, 3}}, {{640, 480}, {320, 320}}, {{30, 20}, {1100, 300}},
	}
	for range 50 {
		sizes = append(sizes, [2][2]int{randomSize(random, 200), randomSize(random, 150)})
	}
	for i, s := range sizes {
		for number, filter := range []images.Filter{images.Nearest, images.Lanczos, images.Bilinear, images.Bicubic} {
			p := images.Pipeline{Size: image.Pt(s[1][0], s[1][1]), Filter: filter, Options: images.Options{Scale: 1}}
			add(peerCase{Peer: "pillow", From: s[0], To: s[1], Filter: number}, p, 0)
		}
		add(peerCase{Peer: "yolo", From: s[0], To: s[1], tolerance: 1e-6}, images.YOLO(s[1][0], s[1][1]), i)
	}
	for _, config := range configs {
		p, err := images.ParsePipeline([]byte(config[1]))
		check(t, err)
		for kind, from := range [][2]int{{640, 480}, {333, 501}, {97, 61}, {225, 300}} {
			add(peerCase{Peer: "processor", From: from, Class: config[0], Config: config[1], tolerance: 1e-5}, p, kind)
		}
	}
	return cases
}

var interpolations = []images.Interpolation{
	{}, {Mode: images.ModeNearestExact}, {Mode: images.ModeBilinear}, {Mode: images.ModeBicubic},
	{Mode: images.ModeBilinear, AlignCorners: true}, {Mode: images.ModeBicubic, AlignCorners: true},
	{Mode: images.ModeBilinear, Antialias: true}, {Mode: images.ModeBicubic, Antialias: true},
}

func randomPlanes(random *rand.Rand, planes int, size [2]int) *tensor.Tensor {
	values := make([]float32, planes*size[0]*size[1])
	for i := range values {
		values[i] = random.Float32()
	}
	return tensor.Must(tensor.FromSlice(values, planes, size[1], size[0]))
}

func interpolationCases(t *testing.T, random *rand.Rand) (cases []peerCase) {
	for i := range 30 * len(interpolations) {
		limit := 5 + i
		c := peerCase{Peer: "interpolate", From: randomSize(random, limit), To: randomSize(random, 2*limit), How: interpolations[i%len(interpolations)]}
		if c.How.Antialias {
			c.To[0]++ // at a width of 1, PyTorch disagrees with its own result for the transpose
		}
		x := randomPlanes(random, 2, c.From)
		var err error
		c.got, err = images.Interpolate(x, c.To[1], c.To[0], c.How)
		check(t, err)
		c.input, err = x.Bytes()
		check(t, err)
		if c.How.Mode >= images.ModeBilinear {
			c.tolerance = 5e-5 // a float32 holds a position of 200 only to 1.5e-5
		}
		cases = append(cases, c)
	}
	return cases
}

func TestExhaustiveAgainstPython(t *testing.T) {
	python, dir, random := testenv.Transformers(t), t.TempDir(), rand.New(rand.NewPCG(3, 4))
	cases := append(pipelineCases(t, random), interpolationCases(t, random)...)
	for i, c := range cases {
		check(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".in")), c.input, 0o600))
	}
	list, err := json.Marshal(cases)
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, "cases.json"), list, 0o600))
	if output, err := exec.CommandContext(t.Context(), python, "-I", "testdata/peers.py", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for i, c := range cases {
		want, err := os.ReadFile(filepath.Join(dir, fmt.Sprint(i, ".out")))
		check(t, err)
		got, err := tensor.Data[float32](c.got)
		check(t, err)
		worst := math.Inf(1)
		if len(want) == 4*len(got) {
			worst = 0
			for j, v := range got {
				worst = max(worst, math.Abs(float64(v-math.Float32frombits(binary.NativeEndian.Uint32(want[4*j:])))))
			}
		}
		if worst > c.tolerance || math.IsNaN(worst) {
			t.Errorf("%s from %v to %v, filter %d, %+v %s: %v is off by %g", c.Peer, c.From, c.To, c.Filter, c.How, c.Config, c.got.Shape(), worst)
		}
	}
}
