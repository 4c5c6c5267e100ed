package images_test

import (
	"bytes"
	"errors"
	"image"
	"image/color"
	"image/color/palette"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
	"github.com/tensorbuf/tensorbuf/interop/images"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// foreign hides an image's type, and so every fast path.
type foreign struct{ image.Image }

type croppable interface {
	image.Image
	SubImage(image.Rectangle) image.Image
}

const kinds = 14

func noise(random *rand.Rand, kind int, r image.Rectangle) croppable {
	fill := func(planes ...[]byte) {
		for _, p := range planes {
			for i := range p {
				p[i] = byte(random.Uint32())
			}
		}
	}
	switch kind {
	case 0:
		m := image.NewRGBA(r)
		fill(m.Pix)
		return m
	case 1:
		m := image.NewNRGBA(r)
		fill(m.Pix)
		return m
	case 2:
		m := image.NewGray(r)
		fill(m.Pix)
		return m
	case 3:
		m := image.NewGray16(r)
		fill(m.Pix)
		return m
	case 4:
		m := image.NewNRGBA64(r)
		fill(m.Pix)
		return m
	case 5:
		m := image.NewPaletted(r, palette.Plan9)
		fill(m.Pix)
		return m
	case 6:
		m := image.NewCMYK(r)
		fill(m.Pix)
		return m
	case 7:
		m := image.NewNYCbCrA(r, image.YCbCrSubsampleRatio444)
		fill(m.Y, m.Cb, m.Cr, m.A)
		return m
	}
	// NewYCbCr gives too little chroma for some negative bounds.
	m := image.NewYCbCr(image.Rect(0, 0, r.Dx()+8, r.Dy()+4), image.YCbCrSubsampleRatio(kind-8))
	m.Rect = r
	fill(m.Y, m.Cb, m.Cr)
	return m
}

// naive follows the documentation, one pixel at a time. It gives CHW.
func naive(img image.Image, dt dtype.DType, o images.Options) *tensor.Tensor {
	order := map[images.Channels][]int{images.RGB: {0, 1, 2}, images.BGR: {2, 1, 0}, images.Gray: {3}}[o.Channels]
	deep := dt != dtype.U8 && (img.ColorModel() == color.Gray16Model || img.ColorModel() == color.NRGBA64Model)
	r := img.Bounds()
	var values []float32
	for c, pick := range order {
		for y := r.Min.Y; y < r.Max.Y; y++ {
			for x := r.Min.X; x < r.Max.X; x++ {
				red, green, blue, _ := img.At(x, y).RGBA()
				if !deep {
					red, green, blue = red>>8, green>>8, blue>>8
				}
				v := float32([]uint32{red, green, blue, (19595*red + 38470*green + 7471*blue + 32768) >> 16}[pick])
				if deep {
					v /= 257
				}
				if dt != dtype.U8 {
					v = (v - float32(o.Mean[c]/o.Scale)) * float32(o.Scale/o.Std[c])
				}
				values = append(values, v)
			}
		}
	}
	return tensor.Must(tensor.Must(tensor.FromSlice(values, len(order), r.Dy(), r.Dx())).Cast(dt))
}

func optionsFor(dt dtype.DType) (o images.Options) {
	if dt != dtype.U8 {
		o = images.ImageNet()
		o.Scale = 1.0 / 255
	}
	return o
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// checkSlot converts img into the middle slot of a batch, and compares the whole batch.
func checkSlot(t *testing.T, img image.Image, dt dtype.DType, o images.Options, step int, flips ...int) {
	t.Helper()
	want := naive(img, dt, o)
	if o.Layout == images.HWC {
		want = tensor.Must(want.Permute(1, 2, 0))
	}
	newSlot := func() (batch, slot *tensor.Tensor) {
		batch = tensor.Must(tensor.Ones(dt, 3, want.Dim(0), want.Dim(1), want.Dim(2)*step))
		slot = tensor.Must(tensor.Must(batch.Select(0, 1)).Slice(2, 0, math.MaxInt, step))
		if len(flips) > 0 {
			slot = tensor.Must(slot.Flip(flips...))
		}
		return batch, slot
	}
	wantBatch, slot := newSlot()
	check(t, tensor.Copy(slot, want))
	simdtest.OnEachTier(t, func() {
		batch, slot := newSlot()
		check(t, images.Copy(slot, img, o))
		if same, err := tensor.Identical(batch, wantBatch); !same {
			t.Fatalf("%T %v to %v %+v, step %d, flips %v: %v\ngot %v\nwant %v", img, img.Bounds(), dt, o, step, flips, err, slot, want)
		}
	})
}

func TestCopyMatchesNaive(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	dts := []dtype.DType{dtype.U8, dtype.F16, dtype.BF16, dtype.F32}
	rounds := 5 * 3 * kinds
	if !testing.Short() {
		rounds *= 6
	}
	floats := slices.DeleteFunc(dtype.All(), func(dt dtype.DType) bool { return !dt.IsFloat() })
	for i := range rounds {
		r := image.Rect(0, 0, 4+random.IntN(260), 3+random.IntN(3)).Add(image.Pt(random.IntN(20)-4, random.IntN(20)-4))
		img := noise(random, i%kinds, r).SubImage(image.Rectangle{r.Min.Add(image.Pt(random.IntN(4), random.IntN(3))), r.Max})
		dt := dts[i/kinds%len(dts)]
		if random.IntN(4) == 0 {
			dt = floats[random.IntN(len(floats))]
		}
		if random.IntN(8) == 0 {
			img = foreign{img}
		}
		o := optionsFor(dt)
		o.Layout, o.Channels = images.Layout(random.IntN(3)/2), images.Channels(random.IntN(3))
		checkSlot(t, img, dt, o, 1+random.IntN(5)/4, [][]int{nil, nil, {0, 1}, {2}}[random.IntN(4)]...)
	}
}

func TestTilesAndThreads(t *testing.T) {
	if testing.Short() {
		t.Skip("large images")
	}
	random := rand.New(rand.NewPCG(3, 4))
	for _, kind := range []int{0, 1, 2, 3, 10} {
		for _, r := range []image.Rectangle{image.Rect(1, 1, 334, 250), image.Rect(1, 0, 8200, 3)} {
			checkSlot(t, noise(random, kind, r), dtype.F16, optionsFor(dtype.F16), 1)
		}
	}
}

func TestEveryAlpha(t *testing.T) {
	if testing.Short() {
		t.Skip("a large image")
	}
	img := image.NewNRGBA(image.Rect(0, 0, 256, 256))
	for i := range 1 << 16 {
		copy(img.Pix[4*i:], []byte{byte(i), ^byte(i), byte(i + 7), byte(i >> 8)})
	}
	checkSlot(t, img, dtype.U8, images.Options{}, 1)
}

func ramp() *image.RGBA {
	img := image.NewRGBA(image.Rect(0, 0, 256, 1))
	for i := range 256 {
		img.SetRGBA(i, 0, color.RGBA{byte(i), byte(i + 85), byte(i + 170), 255})
	}
	return img
}

func TestCloseToExactFormula(t *testing.T) {
	img, o := ramp(), images.ImageNet()
	values, err := tensor.ToSlice[float64](tensor.Must(images.ToTensor(img, dtype.F32, o)))
	check(t, err)
	for i, got := range values {
		c := i / 256
		if want := (float64(img.Pix[i%256*4+c])/255 - o.Mean[c]) / o.Std[c]; math.Abs(got-want) > 4e-7 {
			t.Fatalf("element %d is %v, want %v", i, got, want)
		}
	}
}

// Levels from 256 to 511 are ties in BF16 when odd, and tiny or huge scales reach F16's ends.
func TestRoundingOfHalves(t *testing.T) {
	for _, dt := range []dtype.DType{dtype.F16, dtype.BF16} {
		checkSlot(t, ramp(), dt, images.Options{Scale: 1, Mean: [3]float64{-256, 2304, 100}, Std: [3]float64{1, 1, -1}}, 1)
		checkSlot(t, ramp(), dt, images.Options{Scale: 1, Std: [3]float64{1e-3, 1e8, 1e40}}, 1)
	}
}

func TestRoundTrip(t *testing.T) {
	img := ramp()
	for _, dt := range []dtype.DType{dtype.U8, dtype.F16, dtype.F32, dtype.F64} {
		for i := range 4 {
			o := optionsFor(dt)
			o.Layout, o.Channels = images.Layout(i%2), images.Channels(i/2)
			back, err := images.FromTensor(tensor.Must(tensor.Must(images.ToTensor(img, dt, o)).Unsqueeze(0)), o)
			check(t, err)
			if !bytes.Equal(back.(*image.RGBA).Pix, img.Pix) {
				t.Errorf("%v %+v does not come back", dt, o)
			}
		}
	}
}

func TestFromTensorRoundsAndClamps(t *testing.T) {
	values := []float64{math.NaN(), math.Inf(-1), -3, 0.5, 1.5, 254.6, 300, math.Inf(1)}
	img, err := images.FromTensor(tensor.Must(tensor.FromSlice(values, 1, 2, 4)), images.Options{Channels: images.Gray, Scale: 1})
	check(t, err)
	if got := img.(*image.Gray).Pix; !bytes.Equal(got, []byte{0, 0, 0, 0, 2, 255, 255, 255}) {
		t.Errorf("got %v", got)
	}
}

func TestSharedMemory(t *testing.T) {
	img := ramp()
	dst := tensor.Must(tensor.FromSlice(img.Pix[:3*256], 3, 1, 256))
	check(t, images.Copy(dst, img, images.Options{}))
	if same, _ := tensor.Identical(dst, naive(ramp(), dtype.U8, images.Options{})); !same {
		t.Errorf("got %v", dst)
	}
	check(t, images.CopyToImage(img, dst, images.Options{}))
	if !bytes.Equal(img.Pix, ramp().Pix) {
		t.Error("the image does not come back")
	}
}

func TestStaysInsideTheImage(t *testing.T) {
	atEnd := func(n int) []byte {
		all := simdtest.Guarded(t, n)
		return all[len(all)-n:]
	}
	r := image.Rect(1, 0, 132, 1)
	for _, img := range []image.Image{
		&image.RGBA{Pix: atEnd(4 * 131), Rect: r}, &image.NRGBA{Pix: atEnd(4 * 131), Rect: r}, &image.Gray{Pix: atEnd(131), Rect: r},
		&image.YCbCr{Y: atEnd(131), Cb: atEnd(66), Cr: atEnd(66), SubsampleRatio: image.YCbCrSubsampleRatio420, Rect: r},
	} {
		checkSlot(t, img, dtype.F16, optionsFor(dtype.F16), 1)
	}
}

func TestErrors(t *testing.T) {
	img, zeros := ramp(), tensor.Must(tensor.Zeros(dtype.F32, 3, 1, 256))
	dst := tensor.Must(zeros.Clone())
	var plain images.Options
	for name, c := range map[string]struct{ got, want error }{
		"nil tensor": {images.Copy(nil, img, plain), tensor.ErrNil},
		"nil image":  {images.Copy(dst, nil, plain), tensor.ErrNil},
		"typed nil":  {images.Copy(dst, (*image.YCbCr)(nil), plain), tensor.ErrNil},
		"short Pix":  {images.Copy(dst, &image.RGBA{Pix: img.Pix[1:], Rect: img.Rect}, plain), images.ErrImage},
		"size":       {images.Copy(dst, image.NewGray(image.Rect(0, 0, 1, 256)), plain), tensor.ErrShape},
		"layout":     {images.Copy(dst, img, images.Options{Layout: images.HWC}), tensor.ErrShape},
		"channels":   {images.Copy(dst, img, images.Options{Channels: 9}), images.ErrOptions},
		"zero Std":   {images.Copy(dst, img, images.Options{Std: [3]float64{0.5}}), images.ErrOptions},
		"NaN":        {images.Copy(dst, img, images.Options{Scale: math.NaN()}), images.ErrOptions},
		"U8 Mean":    {images.Copy(tensor.Must(dst.Cast(dtype.U8)), img, images.ImageNet()), images.ErrOptions},
		"I32":        {images.Copy(tensor.Must(dst.Cast(dtype.I32)), img, plain), dtype.ErrInvalid},
		"C128":       {images.Copy(tensor.Must(dst.Cast(dtype.C128)), img, plain), dtype.ErrInvalid},
		"broadcast":  {images.Copy(tensor.Must(tensor.Must(dst.Select(0, 0)).BroadcastTo(3, 1, 256)), img, plain), tensor.ErrOverlap},
		"to gray":    {images.CopyToImage(image.NewGray(img.Rect), dst, plain), tensor.ErrShape},
	} {
		if !errors.Is(c.got, c.want) {
			t.Errorf("%s: got %v, want %v", name, c.got, c.want)
		}
	}
	if same, _ := tensor.Identical(dst, zeros); !same {
		t.Error("a failed call wrote")
	}
	if _, err := images.ToTensor(image.NewUniform(color.White), dtype.F32, plain); err == nil {
		t.Error("an endless image was converted")
	}
	if empty := tensor.Must(images.ToTensor(&image.RGBA{}, dtype.F32, plain)); !slices.Equal(empty.Shape(), []int{3, 0, 0}) {
		t.Errorf("an empty image gives %v", empty)
	}
}

func TestLetterbox(t *testing.T) {
	red, gray := color.RGBA{255, 0, 0, 255}, color.RGBA{114, 114, 114, 255}
	for size, placed := range map[image.Point]image.Rectangle{
		{40, 21}: image.Rect(0, 4, 20, 15), {5, 10}: image.Rect(5, 0, 15, 20),
		{20, 10}: image.Rect(0, 5, 20, 15), {100, 1}: image.Rect(0, 9, 20, 10),
	} {
		src := image.NewPaletted(image.Rectangle{Max: size}.Add(image.Pt(7, -3)), color.Palette{red})
		canvas := image.NewRGBA(image.Rect(2, 3, 22, 23))
		tr, err := images.Letterbox(canvas, src, gray, nil)
		check(t, err)
		for i := range 400 {
			p, want := image.Pt(i%20, i/20), gray
			if p.In(placed) {
				want = red
			}
			if got := canvas.RGBAAt(p.X+2, p.Y+3); got != want {
				t.Fatalf("%v: pixel %v is %v, want %v", size, p, got, want)
			}
		}
		whole := images.Box{X0: 7, Y0: -3, X1: float64(7 + size.X), Y1: float64(size.Y - 3)}
		if tr.Placed != placed || tr.ToSource(images.Box{X1: 20, Y1: 20}) != whole || tr.ToSource(tr.ToInput(whole)) != whole {
			t.Errorf("%v: wrong transform %+v", size, tr)
		}
	}
	if _, err := images.Letterbox(ramp(), &image.Gray{}, nil, nil); !errors.Is(err, images.ErrImage) {
		t.Errorf("an empty source gives %v", err)
	}
}
