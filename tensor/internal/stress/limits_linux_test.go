//go:build (amd64 || arm64) && !race

package stress

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tensorbuf/tensorbuf/buffer"
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/ops"
	"github.com/tensorbuf/tensorbuf/quant"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// capped reports whether this is a process with 1 GiB of room left under the
// resource, as ulimit would set it. If not, it runs the test in one.
func capped(t *testing.T, resource int) bool {
	if os.Getenv("TENSORBUF_CAPPED") != "" {
		var size, data, skip uint64
		must(fmt.Sscan(string(must(os.ReadFile("/proc/self/statm"))), &size, &skip, &skip, &skip, &skip, &data))
		if resource == unix.RLIMIT_DATA {
			size = data
		}
		limit := size*uint64(os.Getpagesize()) + 1<<30
		check(t, unix.Setrlimit(resource, &unix.Rlimit{Cur: limit, Max: limit}))
		var set unix.Rlimit
		if check(t, unix.Getrlimit(resource, &set)); set.Cur != limit {
			t.Skip("the cap has no effect, as under an emulator")
		}
		return true
	}
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=1m")
	child.Env = append(os.Environ(), "TENSORBUF_CAPPED=1")
	output, err := child.CombinedOutput()
	if errors.Is(err, unix.ENOEXEC) {
		t.Skip("an emulated test cannot start itself")
	} else if err != nil {
		t.Errorf("%v\n%s", err, output)
	}
	return false
}

func failure[T any](_ T, err error) error { return err }

func repeated(dt dtype.DType, shape ...int) *tensor.Tensor {
	return must(must(tensor.Ones(dt)).BroadcastTo(shape...))
}

func TestAllocationsUnderAddressSpaceCap(t *testing.T) { testAllocations(t, unix.RLIMIT_AS) }
func TestAllocationsUnderDataCap(t *testing.T)         { testAllocations(t, unix.RLIMIT_DATA) }

func testAllocations(t *testing.T, resource int) {
	if !capped(t, resource) {
		return
	}
	x := repeated(dtype.F16, 1<<16, 1<<16)
	for name, err := range map[string]error{
		"Zeros":       failure(tensor.Zeros(dtype.U8, 1<<30)),
		"Pool.Get":    failure(new(buffer.Pool).Get(dtype.F16, 1<<30)),
		"Cast":        failure(x.Cast(dtype.F32)),
		"ToSlice":     failure(tensor.ToSlice[float32](x)),
		"AppendBytes": failure(x.AppendBytes(nil, binary.BigEndian)),
		"Concat":      failure(tensor.Concat(0, x, x)),
		"Add":         failure(ops.Add(nil, x, x)),
		"Softmax":     failure(ops.Softmax(nil, x, 0)),
		"Quantize":    failure(quant.Quantize(x, quant.MXFP4)),
	} {
		if !errors.Is(err, tensor.ErrTooLarge) {
			t.Errorf("%s: %v", name, err)
		}
	}
	limit := buffer.AllocationLimit()
	if limit < 1<<29 {
		t.Errorf("the limit is only %d", limit)
	}
	check(t, failure(tensor.Zeros(dtype.U8, limit)))
}

func TestLimitRecoversOnceAMappingEnds(t *testing.T) {
	if !capped(t, unix.RLIMIT_AS) {
		return
	}
	mapping := must(unix.Mmap(-1, 0, 700<<20, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON))
	if _, err := tensor.Zeros(dtype.U8, 1<<29); !errors.Is(err, tensor.ErrTooLarge) {
		t.Errorf("beside the mapping: %v", err)
	}
	check(t, unix.Munmap(mapping))
	check(t, failure(tensor.Zeros(dtype.U8, 1<<29)))
}

func npyWithHeader(header string) []byte {
	return append(binary.LittleEndian.AppendUint32([]byte("\x93NUMPY\x02\x00"), uint32(len(header))), header+"\x01"...)
}

func npyOfShape(shape string) string {
	return "{'descr':'|u1','fortran_order':False,'shape':" + shape + "}\n"
}

func safetensorsOfHeaderSize(size int) []byte {
	data := bytes.Repeat([]byte{' '}, 8+size)
	binary.LittleEndian.PutUint64(data, uint64(size))
	copy(data[8:], "{}")
	return data
}

func TestStatedLimitsUnderCap(t *testing.T) {
	if testing.Short() {
		t.Skip("builds headers of 100 MB")
	}
	if !capped(t, unix.RLIMIT_AS) {
		return
	}
	load := func(data []byte) error {
		file, err := formats.Decode(data)
		if err != nil {
			return err
		}
		for _, e := range file.Entries() {
			err = errors.Join(err, failure(file.Tensor(e.Name)))
		}
		return errors.Join(err, file.Close())
	}
	folder := t.TempDir()
	write := func(name string, shape ...int) error {
		items := []archive.Item{archive.NewItem("x", repeated(dtype.I8, shape...))}
		return formats.Write(t.Context(), filepath.Join(folder, name), archive.Contents{Items: items})
	}
	ofRank := func(n int) error { return failure(tensor.Zeros(dtype.U8, slices.Repeat([]int{1}, n)...)) }
	npyOfRank := func(n int) error { return load(npyWithHeader(npyOfShape("(" + strings.Repeat("1,", n) + ")"))) }
	npyOfSize := func(n int) error {
		header := npyOfShape("()")
		return load(npyWithHeader(header + strings.Repeat(" ", n-len(header))))
	}
	decimal := func(n int) error { return failure(dtype.ParseFloat16("1." + strings.Repeat("0", n-2))) }
	broadcast := func(shape ...int) error { return failure(repeated(dtype.U8).BroadcastTo(shape...)) }

	for _, limit := range []struct {
		name         string
		within, past error
	}{
		{"rank", ofRank(64), ofRank(65)},
		{"elements", broadcast(math.MaxInt), broadcast(1<<62, 2)},
		{"decimal", decimal(800), decimal(801)},
		{"npy rank", npyOfRank(64), npyOfRank(65)},
		{"npy header", npyOfSize(1 << 20), npyOfSize(1<<20 + 1)},
		{"npy brackets", npyOfRank(1), load(npyWithHeader(npyOfShape(strings.Repeat("(", 1<<19))))},
		{"safetensors header", load(safetensorsOfHeaderSize(1e8)), load(safetensorsOfHeaderSize(1e8 + 1))},
		{"TensorProto", write("small.pb", 2), write("large.pb", 1<<31)},
		{"ExecuTorch", write("small.executorch", 2), write("large.executorch", 1<<16, 1<<15)},
		{"TOSA axis", write("small.tosa", 0, 1<<31-1), write("large.tosa", 0, 1<<31)},
	} {
		if limit.within != nil || limit.past == nil {
			t.Errorf("%s: within the limit: %v; past it: %v", limit.name, limit.within, limit.past)
		}
	}
	if left := must(os.ReadDir(folder)); len(left) != 3 {
		t.Errorf("refused writes left files: %v", left)
	}
}
