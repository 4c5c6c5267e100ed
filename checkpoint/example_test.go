package checkpoint_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/tensorbuf/tensorbuf/checkpoint"
	"github.com/tensorbuf/tensorbuf/dtype"
)

func Example() {
	model, err := checkpoint.Open("testdata/v1/fp8-block.safetensors")
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	weight, err := model.Read("l.weight", dtype.BF16) // its elements times their scales
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(weight.DType(), weight.Shape())
	// Output: BF16 [130 32]
}

func ExampleConvert() {
	folder, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(folder)
	report, err := checkpoint.Convert(context.Background(), "testdata/v1/fp8-block.safetensors", filepath.Join(folder, "small.safetensors"),
		checkpoint.WithLayout(checkpoint.Int4Group), checkpoint.WithOnly("l.weight"))
	if err != nil {
		fmt.Println(err)
		return
	}
	for _, change := range report.Changes {
		fmt.Println(change.Name, change.From, change.To)
	}
	// Output: l.weight fp8-block int4-group
}
