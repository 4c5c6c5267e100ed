// Classify prints the likeliest classes of a picture. ONNXRUNTIME_LIB names the runtime's library.
//
// Usage:
//
//	go run ./examples/classify [FOLDER PICTURE]
//
// FOLDER holds model.onnx, config.json and preprocessor_config.json, as an export of microsoft/resnet-50
// does. PICTURE is a JPEG or PNG file. Without them, it runs a small sample.
//
// Like Pillow's Image.open, this ignores EXIF orientation. examples/images turns a photo upright.
package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"image"
	_ "image/jpeg"
	_ "image/png"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tensorbuf/tensorbuf/examples/classify/vision"
	"github.com/tensorbuf/tensorbuf/interop/onnxruntime"
)

// sample holds a model that names the strongest color, and a picture for it.
//
//go:embed sample
var sample embed.FS

func main() {
	guesses, err := run(context.Background(), os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "classify:", err)
		os.Exit(1)
	}
	for _, guess := range guesses {
		fmt.Printf("%5.1f%% %s\n", 100*guess.Probability, guess.Label)
	}
}

func run(ctx context.Context, args []string) ([]vision.Guess, error) {
	switch len(args) {
	case 0:
		folder, _ := fs.Sub(sample, "sample") // The name is valid.
		return classify(ctx, folder, folder, "picture.jpg")
	case 2:
		return classify(ctx, os.DirFS(args[0]), os.DirFS(filepath.Dir(args[1])), filepath.Base(args[1]))
	}
	return nil, errors.New("usage: classify [FOLDER PICTURE]")
}

func classify(ctx context.Context, folder, album fs.FS, name string) ([]vision.Guess, error) {
	model, err := openModel(folder)
	if err != nil {
		return nil, err
	}
	defer func() { _ = model.Close() }()
	classifier, err := vision.Load(folder)
	if err != nil {
		return nil, err
	}
	picture, err := openPicture(album, name)
	if err != nil {
		return nil, err
	}
	return classifier.Classify(ctx, model, picture, 5)
}

func openModel(folder fs.FS) (*onnxruntime.Session, error) {
	rt, err := onnxruntime.Load("")
	if err != nil {
		return nil, err
	}
	file, err := fs.ReadFile(folder, "model.onnx")
	if err != nil {
		return nil, err
	}
	return rt.OpenBytes(file)
}

func openPicture(album fs.FS, name string) (image.Image, error) {
	file, err := album.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	picture, _, err := image.Decode(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return picture, nil
}
