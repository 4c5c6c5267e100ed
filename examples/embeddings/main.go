// Embeddings turns a batch of float32 embeddings into the half-precision bytes
// that pgvector and Milvus take, and prints them. It needs neither database.
//
// Usage:
//
//	go run ./examples/embeddings
package main

import (
	"encoding/binary"
	"fmt"
	"os"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "embeddings:", err)
		os.Exit(1)
	}
}

func run() error {
	batch, err := toHalf([]float32{1, -2, 0.5, 0.1, 0.2, 0.3}, 3)
	if err != nil {
		return err
	}
	for i := range batch.Dim(0) {
		row := tensor.Must(batch.Select(0, i))
		postgres, err := appendHalfvec(nil, row)
		if err != nil {
			return err
		}
		// A Milvus Float16Vector is the row's own little-endian bytes, so nothing is
		// copied. Its Go client's NewColumnFloat16Vector takes a list of them.
		milvus, err := row.Bytes()
		if err != nil {
			return err
		}
		fmt.Printf("%v\n  pgvector % x\n  Milvus   % x\n", row, postgres, milvus)
	}
	return nil
}

// toHalf casts embeddings of dim values each, in one pass. A NaN or an infinity
// has no distance to anything, so they are refused, as is a value past F16's range.
func toHalf(embeddings []float32, dim int) (*tensor.Tensor, error) {
	floats, err := tensor.FromSlice(embeddings, -1, dim)
	if err != nil {
		return nil, err
	}
	batch, err := floats.Cast(dtype.F16, dtype.Strict)
	if err != nil {
		return nil, err
	}
	stats, err := tensor.Stats(batch)
	if err != nil {
		return nil, err
	}
	if i := stats.FirstNonFinite; i >= 0 {
		return nil, fmt.Errorf("value %d of embedding %d is %v", i%dim, i/dim, embeddings[i])
	}
	return batch, nil
}

// maxHalfvecDim is pgvector's HALFVEC_MAX_DIM.
const maxHalfvecDim = 16000

// appendHalfvec appends an F16 row as pgvector's halfvec_recv reads it, for a binary
// parameter or a field of COPY BINARY: the length, a zero and the elements, all
// 16 bits and big-endian.
func appendHalfvec(dst []byte, row *tensor.Tensor) ([]byte, error) {
	if row.Len() < 1 || row.Len() > maxHalfvecDim {
		return dst, fmt.Errorf("a halfvec has 1 to %d values, not %d", maxHalfvecDim, row.Len())
	}
	dst = binary.BigEndian.AppendUint16(dst, uint16(row.Len()))
	dst = binary.BigEndian.AppendUint16(dst, 0)
	return row.AppendBytes(dst, binary.BigEndian)
}
