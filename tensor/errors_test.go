package tensor_test

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/buffer"
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func errorOf[T any](_ T, err error) error { return err }

func TestBadInputNamesTheValues(t *testing.T) {
	const big = math.MaxInt
	x := must(tensor.Zeros(dtype.F16, 2, 3))
	columns := must(x.Transpose(0, 1))
	vast := must(must(tensor.Zeros(dtype.U8)).BroadcastTo(big))
	oddNibbles := must(must(tensor.Zeros(dtype.U4, 4)).Narrow(0, 1, 2))
	b := must(buffer.New(dtype.U8, 8))
	readOnly := must(tensor.FromBuffer(must(buffer.WrapReadOnly(dtype.U8, unsafe.Pointer(new(byte)), 1, nil)), 0, nil, nil))
	for i, c := range []struct {
		got, want error
		text      string
	}{
		{errorOf(tensor.FromBlob(dtype.F16, make([]uint16, 5), 2, 3)), tensor.ErrShape, "[2 3] has 6 elements, the data has 5"},
		{errorOf(tensor.FromBlob(dtype.F16, make([]byte, 5), -1)), tensor.ErrShape, "5 bytes"},
		{errorOf(tensor.FromBlob(dtype.U4, make([]byte, 3), 4)), tensor.ErrShape, "5 to 6"},
		{errorOf(tensor.FromBlob(dtype.U4, make([]byte, 3), -1)), tensor.ErrShape, "ambiguous"},
		{errorOf(tensor.FromBlob(dtype.BF16, make([]float32, 1), 2)), dtype.ErrElementType, "float32"},
		{errorOf(tensor.FromBlob(0, []byte{})), dtype.ErrInvalid, "0"},
		{errorOf(tensor.FromSlice([]int{1, 2})), tensor.ErrShape, "no shape means a scalar"},
		{errorOf(tensor.FromSlice([]int{}, 0, -1)), tensor.ErrShape, "[0 -1]"},
		{errorOf(tensor.FromBuffer(nil, 0, nil, nil)), tensor.ErrNil, ""},
		{errorOf(tensor.FromBuffer(b, 8, nil, nil)), tensor.ErrShape, "offset 8"},
		{errorOf(tensor.FromBuffer(b, 0, []int{3}, []int{math.MinInt})), tensor.ErrShape, "outside 8"},
		{errorOf(tensor.FromBuffer(b, 0, []int{3}, []int{})), tensor.ErrShape, "strides []"},
		{errorOf(tensor.Zeros(dtype.U8, 0, big, 2)), tensor.ErrShape, "overflows"},
		{errorOf(tensor.Zeros(dtype.U8, -1)), tensor.ErrShape, "[-1]"},
		{errorOf(tensor.Zeros(dtype.U8, make([]int, 65)...)), tensor.ErrShape, "rank 65"},
		{errorOf(tensor.Zeros(dtype.F32, big)), tensor.ErrTooLarge, "F32"},
		{errorOf(tensor.Ones(dtype.U8, big)), tensor.ErrTooLarge, "limit"},
		{errorOf(vast.Clone()), tensor.ErrTooLarge, "limit"},
		{errorOf(vast.AppendBytes([]byte{0}, binary.BigEndian)), tensor.ErrTooLarge, "limit"},
		{errorOf(tensor.ToSlice[float64](vast)), tensor.ErrTooLarge, "F64"},
		{errorOf(x.Reshape(4, -1)), tensor.ErrShape, "[2 3]"},
		{errorOf(x.Reshape(-1, -1)), tensor.ErrShape, "more than one"},
		{errorOf(columns.View(6)), tensor.ErrNoView, "call Reshape"},
		{errorOf(x.Permute(0)), tensor.ErrAxis, "[0]"},
		{errorOf(x.Permute(1, -1)), tensor.ErrAxis, "repeats axis 1"},
		{errorOf(x.Transpose(0, 2)), tensor.ErrAxis, "axis 2"},
		{errorOf(x.Flip(math.MinInt)), tensor.ErrAxis, "[2 3]"},
		{errorOf(x.Squeeze(0)), tensor.ErrAxis, "not 1"},
		{errorOf(x.Unsqueeze(-4)), tensor.ErrAxis, "-4"},
		{errorOf(must(tensor.Zeros(dtype.U8, make([]int, 64)...)).Unsqueeze(0)), tensor.ErrShape, "rank 65"},
		{errorOf(x.Slice(0, 0, 1, 0)), tensor.ErrIndex, "step 0"},
		{errorOf(x.Narrow(1, 1, big)), tensor.ErrIndex, "start 1"},
		{errorOf(x.Select(1, 3)), tensor.ErrIndex, "3 is out"},
		{errorOf(x.Split(1, 1, 1)), tensor.ErrShape, "[1 1]"},
		{errorOf(x.Split(1, big, big, 5)), tensor.ErrShape, "axis 1"},
		{errorOf(x.BroadcastTo(2, 4)), tensor.ErrShape, "[2 3] to [2 4]"},
		{errorOf(x.Bitcast(dtype.F32)), tensor.ErrNoView, "whole number"},
		{errorOf(columns.Bitcast(dtype.U8)), tensor.ErrNoView, "Contiguous"},
		{errorOf(oddNibbles.Bitcast(dtype.U8)), tensor.ErrNoView, "starts inside"},
		{errorOf(x.Cast(99)), dtype.ErrInvalid, "99"},
		{errorOf(must(tensor.Full(dtype.F32, 1e9)).Cast(dtype.F16, dtype.Strict)), dtype.ErrRange, ""},
		{errorOf(columns.Bytes()), tensor.ErrNotContiguous, "call Contiguous"},
		{errorOf(oddNibbles.Bytes()), tensor.ErrNotContiguous, "offset 1"},
		{errorOf(x.AppendBytes(nil, nil)), tensor.ErrNil, "byte order"},
		{errorOf(tensor.Data[float32](x)), dtype.ErrElementType, "F16"},
		{errorOf(tensor.Data[uint16](must(tensor.FromBlob(dtype.F16, must(b.Bytes())[1:3])))), tensor.ErrMisaligned, "call Clone"},
		{errorOf(tensor.Data[bool](must(tensor.FromBlob(dtype.Bool, []byte{2})))), dtype.ErrRange, "byte 2"},
		{errorOf(tensor.At[int](x, 0)), tensor.ErrIndex, "needs 2"},
		{errorOf(tensor.Equal(x, readOnly)), dtype.ErrElementType, "F16 and U8"},
		{errorOf(tensor.AllClose(x, columns, 0, 0)), tensor.ErrShape, "[2 3] and [3 2]"},
		{errorOf(tensor.AllClose(x, x, math.NaN(), 0)), dtype.ErrInvalid, "NaN"},
		{tensor.CopyToSlice(make([]int, 5), x), tensor.ErrShape, "has 5"},
		{tensor.Set(x, 1, 0, -4), tensor.ErrIndex, "[0 -4]"},
		{tensor.Set(x, 1i, 0, 0), dtype.ErrUnsupportedCast, "C128"},
		{tensor.Fill(x, 70000, dtype.Strict), dtype.ErrRange, "70000"},
		{tensor.Copy(x, columns), tensor.ErrShape, "[3 2] to [2 3]"},
		{tensor.Copy(vast, vast), tensor.ErrOverlap, "strides [0]"},
		{tensor.Set(vast, 1, 0), tensor.ErrOverlap, "strides [0]"},
		{tensor.Copy(readOnly, readOnly), tensor.ErrReadOnly, "U8"},
		{tensor.Fill(must(readOnly.Bitcast(dtype.I8)), 1), tensor.ErrReadOnly, "I8"},
		{tensor.Set(readOnly, 1), tensor.ErrReadOnly, "U8"},
	} {
		if !errors.Is(c.got, c.want) || !strings.Contains(c.got.Error(), c.text) {
			t.Errorf("case %d: got %v, want %v with %q", i, c.got, c.want, c.text)
		}
	}
}

// memoryCalls makes every call that reads or writes x, a writable vector of Bool.
func memoryCalls(x *tensor.Tensor) []error {
	other := must(tensor.Zeros(dtype.Bool, x.Len()))
	var iterated error
	for _, err := range tensor.Values[int](x) {
		iterated = err
	}
	return []error{
		iterated, errorOf(x.Clone()), errorOf(x.Cast(dtype.F32)), errorOf(x.AppendBytes(nil, binary.BigEndian)),
		errorOf(tensor.Data[bool](x)), errorOf(tensor.ToSlice[int](x)), errorOf(tensor.At[int](x, 0)),
		errorOf(tensor.Equal(x, other)), errorOf(tensor.Identical(other, x)), errorOf(tensor.AllClose(x, other, 0, 0)),
		tensor.Copy(x, other), tensor.Copy(other, x), tensor.Fill(x, 1), tensor.Set(x, 1, 0),
		tensor.CopyToSlice(make([]int, x.Len()), x),
	}
}

func wrapped(data []byte, release func()) (*buffer.Buffer, *tensor.Tensor) {
	b := must(buffer.Wrap(dtype.Bool, unsafe.Pointer(&data[0]), len(data), release))
	return b, must(tensor.FromBuffer(b, 0, []int{len(data)}, nil))
}

func TestNilAndClosedTensors(t *testing.T) {
	b, closed := wrapped(make([]byte, 4), nil)
	b.Close()
	for x, want := range map[*tensor.Tensor]error{nil: tensor.ErrNil, {}: tensor.ErrNil, closed: tensor.ErrClosed} {
		for i, err := range append(memoryCalls(x),
			errorOf(x.Bytes()), errorOf(x.Contiguous()), errorOf(x.Reshape(-1)), errorOf(x.View(-1)), errorOf(x.Flatten()),
			errorOf(x.Permute(0)), errorOf(x.Transpose(0, 0)), errorOf(x.Slice(0, 0, 1, 1)), errorOf(x.Narrow(0, 0, 1)),
			errorOf(x.Select(0, 0)), errorOf(x.Flip()), errorOf(x.Squeeze()), errorOf(x.Unsqueeze(0)),
			errorOf(x.BroadcastTo(4)), errorOf(x.Split(0, -1)), errorOf(x.Bitcast(dtype.U8)),
		) {
			if !errors.Is(err, want) {
				t.Errorf("call %d on %v: got %v, want %v", i, x, err, want)
			}
		}
	}
	if text := closed.String(); !strings.Contains(text, "closed") {
		t.Errorf("a closed tensor prints as %s", text)
	}
}

func TestCloseDuringCalls(t *testing.T) {
	data := slices.Repeat([]byte{1}, 2000)
	b, x := wrapped(data, func() { clear(data) })
	var started, done sync.WaitGroup
	for range 4 {
		started.Add(1)
		done.Go(func() {
			start := sync.OnceFunc(started.Done)
			defer start()
			for {
				values, err := tensor.ToSlice[int8](x)
				if errors.Is(err, tensor.ErrClosed) {
					return
				}
				if err != nil || slices.Contains(values, 0) {
					t.Errorf("a call saw released memory, or failed: %v", err)
					return
				}
				start()
			}
		})
	}
	started.Wait()
	b.Close()
	done.Wait()
}

func TestCloseInsideALoop(t *testing.T) {
	b, x := wrapped(make([]byte, 10000), nil)
	var last error
	for _, err := range tensor.Values[float64](x) {
		b.Close()
		last = err
	}
	if !errors.Is(last, tensor.ErrClosed) {
		t.Errorf("the loop ended with %v", last)
	}
}
