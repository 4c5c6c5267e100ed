package main

import (
	"bytes"
	"image"
	"image/jpeg"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestAPhotoIsTurnedUpright(t *testing.T) {
	var sideways bytes.Buffer
	if err := jpeg.Encode(&sideways, gradient(32, 16), nil); err != nil {
		t.Fatal(err)
	}
	// An APP1 segment whose one tag, 0x0112, gives orientation 6: turn a quarter clockwise.
	exif := []byte("\xff\xe1\x00\x22Exif\x00\x00MM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00\x06\x00\x00\x00\x00\x00\x00")
	path := filepath.Join(t.TempDir(), "photo.jpg")
	if err := os.WriteFile(path, slices.Insert(sideways.Bytes(), 2, exif...), 0o600); err != nil {
		t.Fatal(err)
	}
	picture, err := load([]string{path})
	if err != nil || picture.Bounds() != image.Rect(0, 0, 16, 32) {
		t.Fatalf("got %v, want a picture of 16×32", err)
	}
}
