// Embeddings embeds a query and some texts, and ranks the texts by F16, I8 and
// binary vectors. ONNXRUNTIME_LIB names the runtime's library.
//
// Usage:
//
//	go run ./examples/embeddings [MODEL TOKENS]
//
// MODEL is an .onnx file, such as onnx/model.onnx of Xenova/all-MiniLM-L6-v2. TOKENS is a JSON
// list of the token ids of the query and then of each text, such as [[101,4937,102],[101,3899,102]].
// Without them, it runs a small sample.
package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/tensorbuf/tensorbuf/examples/embeddings/search"
	"github.com/tensorbuf/tensorbuf/interop/onnxruntime"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "embeddings:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	model, texts, err := open(args)
	if err != nil {
		return err
	}
	defer func() { _ = model.Close() }()

	vectors, err := search.Embed(ctx, model, texts...)
	if err != nil {
		return err
	}
	query, documents := tensor.Must(vectors.Select(0, 0)), tensor.Must(vectors.Narrow(0, 1, len(texts)-1))
	for _, format := range search.Formats {
		table, err := format.Encode(documents)
		if err != nil {
			return err
		}
		nearest, err := format.Nearest(table, query, 3)
		if err != nil {
			return err
		}
		fmt.Printf("%-6s in %v %v: the nearest texts are %v\n", format.Name, table.DType(), table.Shape(), nearest)
	}
	return printForDatabases(query)
}

func open(args []string) (model *onnxruntime.Session, texts [][]int64, err error) {
	rt, err := onnxruntime.Load("")
	switch {
	case len(args) != 0 && len(args) != 2:
		return nil, nil, errors.New("usage: embeddings [MODEL TOKENS]")
	case err != nil:
		return nil, nil, err
	case len(args) == 0:
		model, err = rt.OpenBytes(sampleModel)
		return model, [][]int64{{1, 2, 3}, {7, 8}, {3, 9, 10}, {2, 3, 1, 4}, {11}, {1, 2, 12}}, err
	}
	if err := json.Unmarshal([]byte(args[1]), &texts); err != nil || len(texts) < 2 {
		return nil, nil, fmt.Errorf("%q is not a JSON list of two or more lists of token ids", args[1])
	}
	model, err = rt.Open(args[0])
	return model, texts, err
}

// sampleModel gives each of 16 tokens a random vector, so texts that share tokens are near.
//
//go:embed model.onnx
var sampleModel []byte
