package buffer_test

import (
	"errors"
	"fmt"
	"math"
	"testing"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/buffer"
	"github.com/tensorbuf/tensorbuf/dtype"
)

func ExampleWrap() {
	foreign := []uint16{0x3C00, 0x4000} // It stands for memory that C owns.
	b, err := buffer.Wrap(dtype.F16, unsafe.Pointer(&foreign[0]), 2, func() { fmt.Println("released") })
	if err != nil {
		panic(err)
	}
	fmt.Println(b.Bytes())
	b.Close()
	fmt.Println(b.Bytes())
	// Output:
	// [0 60 0 64] <nil>
	// released
	// [] buffer is closed
}

func TestAllocate(t *testing.T) {
	for n := 1; n < 100; n++ {
		half, wide := buffer.AllocateHalf(n), buffer.Allocate[complex128](n)
		addresses := uintptr(unsafe.Pointer(&half[0])) | uintptr(unsafe.Pointer(&wide[0]))
		if len(half) != n || len(wide) != n || addresses%64 != 0 {
			t.Fatalf("n = %d: %d at %p, %d at %p", n, len(half), half, len(wide), wide)
		}
	}
	if empty := buffer.AllocateHalf(0); empty == nil || len(empty) != 0 {
		t.Errorf("got %#v", empty)
	}
	defer func() {
		if err, _ := recover().(error); !errors.Is(err, buffer.ErrShape) {
			t.Errorf("a negative length gave %v", err)
		}
	}()
	buffer.AllocateHalf(-1)
}

func TestAllocationLimit(t *testing.T) {
	initial := buffer.AllocationLimit()
	defer buffer.SetAllocationLimit(buffer.SetAllocationLimit(100))
	if _, err := buffer.New(dtype.F16, 50); err != nil {
		t.Error(err)
	}
	if _, err := buffer.New(dtype.F16, 51); !errors.Is(err, buffer.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
	if previous := buffer.SetAllocationLimit(math.MaxInt); previous != 100 {
		t.Errorf("the previous limit is %d, want 100", previous)
	}
	if _, err := buffer.New(dtype.U8, math.MaxInt); !errors.Is(err, buffer.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
	if buffer.SetAllocationLimit(0); buffer.AllocationLimit() != initial {
		t.Errorf("the default was %d and is %d", initial, buffer.AllocationLimit())
	}
}

func TestOwnedMemoryOutlivesClose(t *testing.T) {
	data := []byte{1, 2, 3}
	b, err := buffer.FromBlob(dtype.F6E2M3, data)
	if err != nil || b.Close() != nil {
		t.Fatal(err)
	}
	raw, err := b.Bytes()
	if err != nil || &raw[0] != &data[0] || b.Len() != 4 || b.DType() != dtype.F6E2M3 || b.ReadOnly() {
		t.Errorf("got %d %v elements at %p, %v", b.Len(), b.DType(), raw, err)
	}
}

func TestBadInput(t *testing.T) {
	p := unsafe.Pointer(new(uint64))
	release := func() { t.Error("a failed Wrap released the memory") }
	fail := func(_ *buffer.Buffer, err error) error { return err }
	var none *buffer.Buffer
	_, nilErr := none.Bytes()
	for i, c := range [][2]error{
		{fail(buffer.Wrap(dtype.F16, nil, 1, release)), buffer.ErrNil},
		{fail(buffer.Wrap(dtype.F16, nil, 0, nil)), nil},
		{fail(buffer.Wrap(dtype.F16, p, -1, release)), buffer.ErrShape},
		{fail(buffer.Wrap(dtype.F64, p, math.MaxInt, release)), buffer.ErrTooLarge},
		{fail(buffer.WrapReadOnly(0, p, 1, release)), dtype.ErrInvalid},
		{fail(buffer.New(99, 1)), dtype.ErrInvalid},
		{fail(buffer.FromBlob(dtype.F16, make([]byte, 3))), buffer.ErrShape},
		{fail(buffer.FromBlob(dtype.F16, make([]float32, 3))), dtype.ErrElementType},
		{nilErr, buffer.ErrNil},
		{none.Close(), nil},
	} {
		if !errors.Is(c[0], c[1]) {
			t.Errorf("case %d: got %v, want %v", i, c[0], c[1])
		}
	}
}
