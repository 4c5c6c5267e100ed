package main

import (
	"encoding/binary"
	"fmt"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// printForDatabases shows how the bytes start that pgvector and Milvus take for a vector.
func printForDatabases(vector *tensor.Tensor) error {
	half, err := toHalf(vector)
	if err != nil {
		return err
	}
	postgres, err := appendHalfvec(nil, half)
	if err != nil {
		return err
	}
	// A Milvus Float16Vector is the row's own little-endian bytes, so nothing is
	// copied. Its Go client's NewColumnFloat16Vector takes a list of them.
	milvus, err := half.Bytes()
	if err != nil {
		return err
	}
	fmt.Printf("the query for pgvector: % .12x ...\nthe query for Milvus:   % .12x ...\n", postgres, milvus)
	return nil
}

// toHalf casts a vector. A NaN or an infinity has no distance to anything, so
// they are refused, as is a value past F16's range.
func toHalf(vector *tensor.Tensor) (*tensor.Tensor, error) {
	half, err := vector.Cast(dtype.F16, dtype.Strict)
	if err != nil {
		return nil, err
	}
	stats, err := tensor.Stats(half)
	if err != nil {
		return nil, err
	}
	if i := stats.FirstNonFinite; i >= 0 {
		return nil, fmt.Errorf("value %d of the embedding is not finite", i)
	}
	return half, nil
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
