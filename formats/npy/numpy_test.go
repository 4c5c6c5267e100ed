package npy_test

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/npy"
	"github.com/tensorbuf/tensorbuf/internal/testenv"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// seen is an array as NumPy sees it. DType is empty for a type that we do not share.
type seen struct {
	File, Name, DType, Hex string
	Shape                  []int
	Void                   bool
}

func askNumPy(t *testing.T, command, path string) []seen {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), testenv.Python(t), filepath.Join("testdata", "peer.py"), command, path)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %s", err, &stderr)
	}
	var arrays []seen
	if err := json.Unmarshal(out, &arrays); err != nil || len(arrays) == 0 {
		t.Fatalf("%d arrays, %v", len(arrays), err)
	}
	return arrays
}

func (s seen) matches(got *tensor.Tensor) bool {
	if got.DType() != must(dtype.Parse(s.DType)) || !slices.Equal(got.Shape(), s.Shape) {
		return false
	}
	want := must(hex.DecodeString(s.Hex))
	if s.Void {
		return sameValues(values(got), values(must(tensor.FromBlob(dtype.F64, want, -1))))
	}
	return bytes.Equal(must(got.AppendBytes(nil, binary.LittleEndian)), want)
}

func sameValues(a, b []float64) bool {
	return slices.EqualFunc(a, b, func(x, y float64) bool {
		return math.Float64bits(x) == math.Float64bits(y) || math.IsNaN(x) && math.IsNaN(y)
	})
}

// agree checks that we read each array as NumPy does, and returns the dtypes that it met.
func agree(t *testing.T, arrays []seen) map[dtype.DType]bool {
	t.Helper()
	met := map[dtype.DType]bool{}
	for _, want := range arrays {
		var named dtype.DType
		if want.Void {
			named = must(dtype.Parse(want.DType))
		}
		f := must(npy.Open(want.File, npy.WithDType(named)))
		switch got, err := f.Tensor(want.Name); {
		case want.DType == "":
			if !errors.Is(err, archive.ErrUnsupported) {
				t.Errorf("%s %s: got %v, want ErrUnsupported", want.File, want.Name, err)
			}
		case err != nil:
			t.Error(err)
		case !want.matches(got):
			t.Errorf("got %v, want %+v", got, want)
		default:
			met[got.DType()] = true
		}
		check(t, f.Close())
	}
	return met
}

func TestReadWhatNumPyWrites(t *testing.T) {
	t.Parallel()
	if met := agree(t, askNumPy(t, "write", t.TempDir())); len(met) != len(dtype.All()) {
		t.Errorf("read only these dtypes: %v", met)
	}
}

func TestCorpusAgreesWithNumPy(t *testing.T) {
	t.Parallel()
	arrays := askNumPy(t, "read", filepath.Join(testenv.Corpus(t), "npy"))
	agree(t, arrays)
	t.Logf("%d arrays", len(arrays))
}

func TestNumPyReadsWhatWeWrite(t *testing.T) {
	t.Parallel()
	folder, random := t.TempDir(), rand.NewChaCha8([32]byte{1})
	written := map[string]*tensor.Tensor{}
	var all archive.Contents
	add := func(name string, item archive.Item, want *tensor.Tensor) {
		item.Name, written[name] = name, want
		all.Items = append(all.Items, item)
		check(t, npy.Write(t.Context(), filepath.Join(folder, name+".npy"), contents(item)))
	}
	for _, dt := range slices.DeleteFunc(dtype.All(), func(dt dtype.DType) bool { return !npy.Supports(dt) }) {
		bits := make([]byte, 30*dt.BitSize()/8)
		must(random.Read(bits))
		if dt == dtype.Bool {
			for i := range bits {
				bits[i] &= 1
			}
		}
		a := must(tensor.FromBlob(dt, bits, 2, 3, 5))
		row := must(a.Flatten())
		for form, view := range map[string]*tensor.Tensor{
			"c": a, "permuted": must(a.Permute(2, 0, 1)), "flipped": must(row.Flip()),
			"scalar": must(row.Select(0, 7)), "empty": must(a.Narrow(1, 0, 0)),
		} {
			add(dt.String()+" "+form, archive.NewItem("", view), view)
		}
	}
	halves := must(tensor.FromBlob(dtype.BF16, []uint16{0x3FC0, 0xC000}, 2))
	add("cast", archive.CastItem("", halves, dtype.F32), must(tensor.FromSlice([]float32{1.5, -2}, 2)))
	written["größe/層"] = written["cast"]
	all.Items = append(all.Items, archive.NewItem("größe/層", written["cast"]))
	check(t, npy.WriteNPZ(t.Context(), filepath.Join(folder, "all.npz"), all))

	const sharedDTypes, forms = 14, 5
	arrays := askNumPy(t, "read", folder)
	if want := 2*(sharedDTypes*forms+1) + 1; len(arrays) != want {
		t.Errorf("NumPy found %d arrays, want %d", len(arrays), want)
	}
	for _, got := range arrays {
		name := got.Name
		if file := filepath.Base(got.File); file != "all.npz" {
			name = file[:len(file)-len(".npy")]
		}
		if !got.matches(written[name]) {
			t.Errorf("NumPy read %+v, want %v", got, written[name])
		}
	}
}
