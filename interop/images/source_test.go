package images_test

import (
	"bytes"
	"errors"
	"image"
	"image/color"
	"math/rand/v2"
	"slices"
	"testing"

	"golang.org/x/image/draw"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/interop/images"
)

func TestPixelOutsideItsPaletteIsRefused(t *testing.T) {
	for _, colors := range []color.Palette{nil, {color.White}, {color.White, nil}} {
		img := image.NewPaletted(image.Rect(1, 1, 4, 4), colors)
		img.Pix[8] = 1
		if _, err := images.ToTensor(img, dtype.F32, images.Options{}); !errors.Is(err, images.ErrImage) {
			t.Errorf("ToTensor with the palette %v: %v", colors, err)
		}
		if _, err := images.Letterbox(image.NewRGBA(image.Rect(0, 0, 8, 8)), img, nil, nil); !errors.Is(err, images.ErrImage) {
			t.Errorf("Letterbox with the palette %v: %v", colors, err)
		}
		if _, err := images.ToTensor(img.SubImage(image.Rect(1, 1, 3, 4)), dtype.F32, images.Options{}); (err == nil) != (colors != nil) {
			t.Errorf("the rest of the image with the palette %v: %v", colors, err)
		}
	}
}

func TestLetterboxFromItsOwnCanvas(t *testing.T) {
	for _, scaler := range []draw.Scaler{nil, draw.NearestNeighbor, draw.ApproxBiLinear, draw.BiLinear} {
		for _, part := range []image.Rectangle{image.Rect(0, 0, 10, 7), image.Rect(0, 0, 32, 20), image.Rect(9, 5, 30, 32)} {
			canvas, want := image.NewRGBA(image.Rect(0, 0, 32, 32)), image.NewRGBA(image.Rect(0, 0, 32, 32))
			_, _ = rand.NewChaCha8([32]byte{}).Read(canvas.Pix)
			for alpha := 3; alpha < len(canvas.Pix); alpha += 4 {
				canvas.Pix[alpha] = 0xff
			}
			apart := *canvas
			apart.Pix = slices.Clone(canvas.Pix)
			_, wantErr := images.Letterbox(want, apart.SubImage(part), nil, scaler)
			_, err := images.Letterbox(canvas, canvas.SubImage(part), nil, scaler)
			if err != nil || wantErr != nil || !bytes.Equal(canvas.Pix, want.Pix) {
				t.Errorf("%T from %v differs from a separate source: errors %v, %v", scaler, part, err, wantErr)
			}
		}
	}
}
