package images_test

import (
	"bytes"
	"image"
	"image/color"
	"testing"

	"github.com/tensorbuf/tensorbuf/internal/memory/memorytest"
	"github.com/tensorbuf/tensorbuf/interop/images"
)

func TestLetterboxLetsTheCollectorIn(t *testing.T) {
	bounds := image.Rect(3, 5, 4099, 2053)
	canvas, src := image.NewRGBA(bounds), image.NewRGBA(bounds)
	for i := range src.Pix {
		src.Pix[i] = byte(i%251 + 1)
	}
	memorytest.LetsCollectorIn(t, canvas.Pix, func() { clear(canvas.Pix) }, func() {
		if _, err := images.Letterbox(canvas, src, color.Transparent, nil); err != nil {
			t.Error(err)
		}
	})
	if !bytes.Equal(canvas.Pix, src.Pix) {
		t.Error("the bands do not add up to the image")
	}
}
