package images_test

import (
	"image"
	"math/rand/v2"
	"testing"

	"golang.org/x/image/draw"

	"github.com/tensorbuf/tensorbuf/interop/images"
)

func TestDefaultScalerMatchesBiLinear(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	compare := func(kind int, from, to image.Point) {
		src := noise(random, kind, image.Rectangle{Max: from}.Add(image.Pt(random.IntN(4), random.IntN(4))))
		if m, ok := src.(*image.RGBA); ok { // no color may exceed its alpha
			for i := range m.Pix {
				m.Pix[i] = min(m.Pix[i], m.Pix[i|3])
			}
		}
		bounds := image.Rectangle{Max: to}.Add(image.Pt(-2, 3))
		got, want := image.NewRGBA(bounds), image.NewRGBA(bounds)
		_, err := images.Letterbox(got, src, nil, nil)
		check(t, err)
		_, err = images.Letterbox(want, src, nil, draw.BiLinear)
		check(t, err)
		for i := range got.Pix {
			if d := int(got.Pix[i]) - int(want.Pix[i]); d < -2 || d > 2 {
				t.Fatalf("%T from %v to %v: byte %d is %d, want %d", src, from, to, i, got.Pix[i], want.Pix[i])
			}
		}
	}
	size := func(limit int) image.Point { return image.Pt(1+random.IntN(limit), 1+random.IntN(limit)) }
	for i := range 20 * kinds {
		compare(i%kinds, size(90), size(50))
	}
	for _, kind := range []int{0, 10} {
		compare(kind, image.Pt(4200, 70), image.Pt(300, 300)) // threads, and rows longer than a tile
		compare(kind, image.Pt(252, 252), image.Pt(4, 4))     // the smallest weights
	}
}

func BenchmarkLetterbox(b *testing.B) {
	photo := noise(rand.New(rand.NewPCG(1, 2)), 10, image.Rect(0, 0, 1920, 1080))
	canvas := image.NewRGBA(image.Rect(0, 0, 640, 640))
	for b.Loop() {
		if _, err := images.Letterbox(canvas, photo, nil, nil); err != nil {
			b.Fatal(err)
		}
	}
}
