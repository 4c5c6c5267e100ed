package main

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"image"
	"image/color"
	"image/draw"
	"image/jpeg"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/gen2brain/webp"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func opened(t *testing.T, file []byte) image.Image {
	t.Helper()
	path := filepath.Join(t.TempDir(), "photo")
	check(t, os.WriteFile(path, file, 0o600))
	check(t, run([]string{path}))
	picture, err := open(path)
	check(t, err)
	return picture
}

func TestAPhotoIsTurnedUpright(t *testing.T) {
	// Its one tag, 0x0112, gives orientation 6: turn a quarter clockwise.
	const exif = "MM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00\x06\x00\x00\x00\x00\x00\x00"
	app1 := func(body string) []byte {
		return append(binary.BigEndian.AppendUint16([]byte{0xff, 0xe1}, uint16(len(body)+2)), body...)
	}
	chunk := append(binary.BigEndian.AppendUint32(nil, uint32(len(exif))), "eXIf"+exif...)
	chunk = binary.BigEndian.AppendUint32(chunk, crc32.ChecksumIEEE(chunk[4:]))
	var asJPEG, asPNG bytes.Buffer
	check(t, jpeg.Encode(&asJPEG, gradient(32, 16), nil))
	check(t, png.Encode(&asPNG, gradient(32, 16)))
	j, p, xmp := asJPEG.Bytes(), asPNG.Bytes(), app1("http://ns.adobe.com/xap/1.0/\x00<x/>")
	const pngHeader = 33
	for name, file := range map[string][]byte{
		"JPEG":                slices.Concat(j[:2], app1("Exif\x00\x00"+exif), j[2:]),
		"JPEG with XMP first": slices.Concat(j[:2], xmp, app1("Exif\x00\x00"+exif), j[2:]),
		"PNG":                 slices.Concat(p[:pngHeader], chunk, p[pngHeader:]),
	} {
		if got := opened(t, file).Bounds(); got != image.Rect(0, 0, 16, 32) {
			t.Errorf("%s: got %v, want a picture of 16×32", name, got)
		}
	}
}

func TestLossyWebPHasTheFullRange(t *testing.T) {
	picture := image.NewGray(image.Rect(0, 0, 32, 16))
	draw.Draw(picture, image.Rect(16, 0, 32, 16), image.White, image.Point{}, draw.Src)
	var file bytes.Buffer
	check(t, webp.Encode(&file, picture, webp.Options{Quality: 95}))
	got := opened(t, file.Bytes())
	if black, white := color.GrayModel.Convert(got.At(2, 8)), color.GrayModel.Convert(got.At(29, 8)); black != (color.Gray{}) || white != (color.Gray{Y: 255}) {
		t.Errorf("black is %v, and white is %v", black, white)
	}
}
