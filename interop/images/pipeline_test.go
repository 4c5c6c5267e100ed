package images_test

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/image/draw"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
	"github.com/tensorbuf/tensorbuf/interop/images"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func bytesOf(t *testing.T, x *tensor.Tensor) []byte {
	t.Helper()
	raw, err := tensor.Must(x.Clone()).Bytes()
	check(t, err)
	return raw
}

func prepared(t *testing.T, p images.Pipeline, img image.Image, dt dtype.DType) *tensor.Tensor {
	t.Helper()
	x, _, err := p.ToTensor(img, dt)
	check(t, err)
	return x
}

func randomPoint(random *rand.Rand, limit int) image.Point {
	return image.Pt(1+random.IntN(limit), 1+random.IntN(limit))
}

func TestResamplingIsTheSameOnEveryTier(t *testing.T) {
	var first [][]byte
	simdtest.EachTier(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(7, 8))
		var results [][]byte
		for i := range 5 * kinds {
			img := noise(random, i/5, image.Rectangle{Max: randomPoint(random, 70)}.Add(image.Pt(1, 2)))
			p := images.Pipeline{Size: randomPoint(random, 70), Filter: images.Filter(i % 5), Fit: images.Fit(i % 3), Crop: randomPoint(random, 70)}
			if i%4 > 0 {
				p.Background = color.RGBA{uint8(i), 200, 255, 255}
			}
			results = append(results, bytesOf(t, prepared(t, p, img, dtype.U8)))
		}
		for _, how := range interpolations {
			x, err := images.Interpolate(randomPlanes(random, 2, randomSize(random, 40)), 19, 21, how)
			check(t, err)
			results = append(results, bytesOf(t, x))
		}
		if first == nil {
			first = results
		}
		for i := range results {
			if !bytes.Equal(results[i], first[i]) {
				t.Errorf("case %d differs from the first tier's", i)
			}
		}
	})
}

// The crop is computed alone, on one thread, and into a tensor of another layout.
func TestACropIsPartOfTheWhole(t *testing.T) {
	random, limit := rand.New(rand.NewPCG(9, 10)), 600
	if testing.Short() {
		limit = 80
	}
	for i := range 20 {
		img := noise(random, []int{0, 1, 2, 10}[i%4], image.Rectangle{Max: randomPoint(random, limit)})
		p := images.Pipeline{Size: randomPoint(random, limit), Filter: images.Filter(i % 5), Background: color.White}
		dt := []dtype.DType{dtype.F16, dtype.F32, dtype.F4E2M1}[i%3]
		whole := prepared(t, p, img, dt)
		p.Crop, p.Options.Layout = image.Pt(1+random.IntN(p.Size.X), 1+random.IntN(p.Size.Y)), images.HWC
		threads := tensor.SetMaxThreads(1)
		got, transform, err := p.ToTensor(img, dt)
		tensor.SetMaxThreads(threads)
		check(t, err)
		corner := p.Size.Sub(p.Crop).Div(2)
		want := tensor.Must(tensor.Must(whole.Narrow(1, corner.Y, p.Crop.Y)).Narrow(2, corner.X, p.Crop.X))
		wide := func(x *tensor.Tensor) []byte { return bytesOf(t, tensor.Must(x.Cast(dtype.F32))) }
		if !bytes.Equal(wide(tensor.Must(got.Permute(2, 0, 1))), wide(want)) || transform.Placed != (image.Rectangle{Max: p.Size}).Sub(corner) {
			t.Errorf("%T %v by %+v differs, or is misplaced at %v", img, img.Bounds(), p, transform.Placed)
		}
	}
}

func TestPipelineIntoItsOwnPicture(t *testing.T) {
	img := noise(rand.New(rand.NewPCG(1, 1)), 2, image.Rect(0, 0, 100, 100)).(*image.Gray)
	p := images.Pipeline{Size: image.Pt(200, 50), Options: images.Options{Channels: images.Gray}}
	want := bytesOf(t, prepared(t, p, img, dtype.U8))
	_, err := p.Copy(tensor.Must(tensor.FromSlice(img.Pix, 1, 50, 200)), img)
	if err != nil || !bytes.Equal(img.Pix, want) {
		t.Errorf("the result differs; error %v", err)
	}
}

func TestPipelineRefuses(t *testing.T) {
	dst, img := tensor.Must(tensor.Zeros(dtype.F32, 3, 8, 8)), image.NewGray(image.Rect(0, 0, 5, 4))
	for i, c := range []struct {
		p    images.Pipeline
		dst  *tensor.Tensor
		img  image.Image
		want error
	}{
		{images.YOLO(9, 8), dst, img, tensor.ErrShape},
		{images.YOLO(8, 0), dst, img, images.ErrOptions},
		{images.YOLO(8, 8), dst, &image.Gray{}, images.ErrImage},
		{images.YOLO(8, 8), dst, nil, tensor.ErrNil},
		{images.YOLO(8, 8), nil, img, tensor.ErrNil},
		{images.Pipeline{Crop: image.Pt(8, 8), Filter: 9}, dst, img, images.ErrOptions},
		{images.Pipeline{Crop: image.Pt(8, 8), Size: image.Pt(1<<28, 1<<28), Fit: images.Cover}, dst, img, images.ErrImage},
	} {
		if _, err := c.p.Copy(c.dst, c.img); !errors.Is(err, c.want) || slices.Max(bytesOf(t, dst)) != 0 {
			t.Errorf("case %d gives %v, want %v and nothing written", i, err, c.want)
		}
	}
}

func TestParsePipelineRefuses(t *testing.T) {
	clip := func(setting string) string { return `{"image_processor_type": "CLIPImageProcessor", ` + setting + `}` }
	for config, want := range map[string]string{
		`{`: "end of JSON", `null`: "image_processor_type", `{"size": 224, "crop_size": 200}`: "image_processor_type",
		`{"image_processor_type": "DetrImageProcessor"}`: "DetrImageProcessor",
		clip(`"do_pad": true`):                           "do_pad", clip(`"crop_pct": 0.9`): "crop_pct",
		clip(`"resample": 5`): "resample is 5", clip(`"size": -1`): "size is -1", clip(`"size": 2000000000`): "2000000000",
		clip(`"size": {"shortest_edge": 800, "longest_edge": 1333}`): "longest_edge",
		clip(`"image_std": [1, 0, 1]`):                               "image_std", clip(`"image_mean": [1, 2]`): "image_mean",
		clip(`"rescale_factor": 0`): "rescale_factor", clip(`"do_resize": "yes"`): "do_resize",
	} {
		if _, err := images.ParsePipeline([]byte(config)); !errors.Is(err, images.ErrOptions) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want an error that names %s", config, err, want)
		}
	}
}

func TestLetterboxLaysAPictureOverItsFill(t *testing.T) {
	logo, gray := image.NewNRGBA(image.Rect(0, 0, 32, 32)), color.RGBA{114, 114, 114, 255}
	draw.Draw(logo, image.Rect(8, 8, 24, 24), image.Black, image.Point{}, draw.Src)
	for _, side := range []int{16, 32, 50} {
		for _, scaler := range []draw.Scaler{nil, draw.NearestNeighbor} {
			for _, canvas := range []draw.Image{image.NewRGBA(image.Rect(0, 0, side, side)), image.NewNRGBA(image.Rect(0, 0, side, side))} {
				for _, fill := range []color.RGBA{gray, {}} {
					_, err := images.Letterbox(canvas, logo, fill, scaler)
					check(t, err)
					corner, center := color.RGBAModel.Convert(canvas.At(1, 1)), color.RGBAModel.Convert(canvas.At(side/2, side/2))
					if corner != fill || center != (color.RGBA{A: 255}) {
						t.Errorf("%T of %d by %T over %v: the corner is %v and the center %v", canvas, side, scaler, fill, corner, center)
					}
				}
			}
		}
	}
}

func TestInterpolateTakesAnyLayout(t *testing.T) {
	x := tensor.Must(tensor.Must(randomPlanes(rand.New(rand.NewPCG(2, 2)), 6, [2]int{9, 7}).Reshape(2, 3, 7, 9)).Cast(dtype.F16))
	turned := tensor.Must(x.Permute(1, 0, 3, 2))
	for _, how := range interpolations {
		want, err := images.Interpolate(tensor.Must(turned.Clone()), 5, 20, how)
		check(t, err)
		got := tensor.Must(tensor.Must(tensor.Zeros(dtype.F16, 20, 2, 5, 3)).Permute(3, 1, 2, 0))
		check(t, images.InterpolateInto(got, turned, how))
		if !bytes.Equal(bytesOf(t, got), bytesOf(t, want)) {
			t.Errorf("%+v differs", how)
		}
	}
}

func TestInterpolateRefuses(t *testing.T) {
	zeros := func(dt dtype.DType, shape ...int) *tensor.Tensor { return tensor.Must(tensor.Zeros(dt, shape...)) }
	x, bilinear := zeros(dtype.F32, 2, 4, 4), images.Interpolation{Mode: images.ModeBilinear}
	for i, c := range [][2]error{
		{images.InterpolateInto(nil, x, bilinear), tensor.ErrNil},
		{images.InterpolateInto(x, zeros(dtype.F32, 4), bilinear), tensor.ErrShape},
		{images.InterpolateInto(x, zeros(dtype.F32, 2, 0, 4), bilinear), tensor.ErrShape},
		{images.InterpolateInto(x, zeros(dtype.F32, 3, 4, 4), bilinear), tensor.ErrShape},
		{images.InterpolateInto(zeros(dtype.U8, 2, 5, 5), x, bilinear), dtype.ErrInvalid},
		{images.InterpolateInto(x, x, images.Interpolation{Antialias: true}), images.ErrOptions},
	} {
		if !errors.Is(c[0], c[1]) {
			t.Errorf("case %d gives %v, want %v", i, c[0], c[1])
		}
	}
}

func BenchmarkPipeline(b *testing.B) {
	photo := noise(rand.New(rand.NewPCG(1, 2)), 10, image.Rect(0, 0, 1920, 1080))
	dst := tensor.Must(tensor.Zeros(dtype.F32, 3, 640, 640))
	for filter := range images.OpenCVLinear + 1 {
		p := images.YOLO(640, 640)
		p.Filter = filter
		b.Run(fmt.Sprint("filter ", filter), func(b *testing.B) {
			for b.Loop() {
				if _, err := p.Copy(dst, photo); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
