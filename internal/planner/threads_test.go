package planner_test

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/buffer"
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// Threads that shared a byte would lose bits here, and the race detector would see them.
func TestThreadsKeepToTheirOwnBytes(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	cases := []struct{ offset, rows, columns, rowStride, columnStride int }{
		{0, 263, 261, 264, 1}, {0, 263, 261, 262, 1}, {1, 263, 261, 264, 1}, {0, 263, 261, 261, 1},
		{260, 263, 261, 264, -1}, {262 * 264, 263, 261, -264, 1}, {0, 263, 261, 1, 264},
		{0, 3, 22003, 22004, 1}, {0, 22003, 3, 4, 1},
		{0, 3, 22003, 2, 3}, {0, 263, 261, 261, 263}, // rows that interleave
	}
	dtypes := []dtype.DType{dtype.I4, dtype.U2, dtype.F6E2M3}
	if testing.Short() {
		cases, dtypes = cases[:3], dtypes[:1]
	}
	for _, c := range cases {
		noise, n := rand.NewChaCha8([32]byte{}), c.rows*c.columns
		values, src, dst := make([]byte, 8*n), model{}, model{}
		_, _ = noise.Read(values)
		for i := range n {
			values[8*i+7], values[8*i+6] = values[8*i+7]&0x80|0x40, values[8*i+6]&0x0f // from 2 to 4, or their negatives
			src.offsets = append(src.offsets, i)
			dst.offsets = append(dst.offsets, c.offset+i/c.columns*c.rowStride+i%c.columns*c.columnStride)
		}
		src.t = tensor.Must(tensor.FromBlob(dtype.F64, values, c.rows, c.columns))
		halves := []*tensor.Tensor{tensor.Must(src.t.Narrow(1, 0, 1)), tensor.Must(src.t.Narrow(1, 1, c.columns-1))}
		rows := make([]int, c.rows)
		for i := range rows {
			rows[i] = i
		}
		for _, dt := range dtypes {
			before := make([]byte, slices.Max(dst.offsets)+1)
			_, _ = noise.Read(before)
			got, want := slices.Clone(before), slices.Clone(before)
			b, err := buffer.Wrap(dt, unsafe.Pointer(&got[0]), len(got), nil)
			if err != nil {
				t.Fatal(err)
			}
			dst.t = tensor.Must(tensor.FromBuffer(b, c.offset, []int{c.rows, c.columns}, []int{c.rowStride, c.columnStride}))
			mode, _ := dtype.Resolve(dt, dtype.F64)
			naiveCopy(dst, want, src, values, mode)
			for name, call := range map[string]func() error{
				"Copy":   func() error { return tensor.Copy(dst.t, src.t) },
				"Concat": func() error { return tensor.ConcatInto(dst.t, 1, halves) },
				"Take":   func() error { return tensor.TakeInto(dst.t, src.t, 0, tensor.Must(tensor.FromSlice(rows, c.rows))) },
			} {
				copy(got, before)
				if err := call(); err != nil || !bytes.Equal(got, want) {
					t.Errorf("%s into %v %+v: error %v, or wrong bits", name, dt, c, err)
				}
			}
		}
	}
}
