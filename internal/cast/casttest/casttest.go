// Package casttest checks an implementation of casts against digests that an
// independent exact implementation produced.
package casttest

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/testenv"
)

// There is one digest for each pair of real dtypes in each of 11 modes.
const wantDigests = 25 * 25 * 11

// Digests runs convert on every pair of real dtypes in every mode, and checks
// the digest of its results. Both codes and the result hold one zero-extended
// raw code for each element; convert must not change codes. It is called from
// one goroutine, and may reuse its result's memory. With -short, only the
// default mode is checked.
func Digests(t *testing.T, convert func(to, from dtype.DType, codes []uint64, opts ...dtype.Option) []uint64) {
	t.Helper()
	dir := testenv.CastVectors(t)
	rows := strings.Split(strings.TrimSpace(string(read(t, dir, "digests.tsv"))), "\n")
	modes := strings.Fields(rows[0])[2:]
	if got := len(modes) * len(rows[1:]); got != wantDigests {
		t.Fatalf("digests.tsv holds %d digests, want %d", got, wantDigests)
	}
	if testing.Short() {
		modes = modes[:1]
	}

	inputs := map[dtype.DType][]uint64{}
	var scratch []byte
	for _, row := range rows[1:] {
		fields := strings.Fields(row)
		from, to := parseDType(t, fields[0]), parseDType(t, fields[1])
		if inputs[from] == nil {
			inputs[from] = inputCodes(t, dir, from)
		}
		for i, mode := range modes {
			results := convert(to, from, inputs[from], parseMode(t, mode)...)
			scratch = serialize(scratch, to, results)
			sum := sha256.Sum256(scratch)
			if got, want := hex.EncodeToString(sum[:6]), fields[2+i]; got != want {
				t.Errorf("%v to %v, %s: digest %s, want %s", from, to, mode, got, want)
			}
		}
	}
}

// inputCodes returns every code of a narrow dtype, and the stored sample of a wide one.
func inputCodes(t *testing.T, dir string, dt dtype.DType) []uint64 {
	t.Helper()
	var codes []uint64
	if dt.BitSize() <= 16 {
		for code := range uint64(1) << dt.BitSize() {
			codes = append(codes, code)
		}
		return codes
	}
	for element := range slices.Chunk(read(t, dir, dt.String()+".bin"), dt.BitSize()/8) {
		var wide [8]byte
		copy(wide[:], element)
		codes = append(codes, binary.LittleEndian.Uint64(wide[:]))
	}
	return codes
}

// serialize writes codes over buf as little-endian uint64s, with all ones for any NaN.
func serialize(buf []byte, dt dtype.DType, codes []uint64) []byte {
	mask, first, last := nanCodes(dt)
	buf = slices.Grow(buf[:0], 8*len(codes))[:8*len(codes)]
	for i, code := range codes {
		if first <= code&mask && code&mask <= last {
			code = math.MaxUint64
		}
		binary.LittleEndian.PutUint64(buf[8*i:], code)
	}
	return buf
}

// nanCodes returns the range in which code&mask lies for the NaNs of dt.
func nanCodes(dt dtype.DType) (mask, first, last uint64) {
	format, sign := dt.Format(), uint64(1)<<(dt.BitSize()-1)
	switch {
	case !format.HasNaN:
		return 0, 1, 0
	case format.HasInf:
		return ^sign, format.MaxBits + 2, sign - 1
	case format.HasNegativeZero:
		return ^sign, format.MaxBits + 1, format.MaxBits + 1
	}
	return math.MaxUint64, format.MaxBits + 1, format.MaxBits + 1
}

func parseMode(t *testing.T, mode string) []dtype.Option {
	t.Helper()
	if mode == "default" {
		return nil
	}
	names := strings.Split(mode, "+")
	var opts []dtype.Option
	for o := dtype.NearestEven; o <= dtype.Strict; o++ {
		if slices.Contains(names, o.String()) {
			opts = append(opts, o)
		}
	}
	if len(opts) != len(names) {
		t.Fatalf("unknown mode %q", mode)
	}
	return opts
}

func parseDType(t *testing.T, name string) dtype.DType {
	t.Helper()
	dt, err := dtype.Parse(name)
	if err != nil {
		t.Fatal(err)
	}
	return dt
}

func read(t *testing.T, dir, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}
