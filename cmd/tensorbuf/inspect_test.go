package main

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
)

func TestInfo(t *testing.T) {
	t.Chdir(t.TempDir())
	save(t, "a.safetensors", map[string]string{"format": "pt"}, item("w", dtype.BF16, 1, 2, 3), item("ids", dtype.I64, 7))
	succeeds(t, "info a.safetensors", "w BF16 [3] 6 B", "ids I64 [1] 8 B", "format pt", "total 2 tensors 4 elements 14 B")
	succeeds(t, "info a.safetensors --json", `"name": "w", "dtype": "BF16"`, `"total": { "tensors": 2, "elements": 4, "bytes": 14 }`)
}

func TestTextFromAFileStaysText(t *testing.T) {
	t.Chdir(t.TempDir())
	const name = "a\x1b[2J\u009b\u202e\x7f\tb"
	save(t, "a.safetensors", map[string]string{name: name}, item(name, dtype.F32, 0.1))
	for _, line := range []string{
		"info a.safetensors", "info a.safetensors --json", "show a.safetensors", "show a.safetensors " + display(name),
		"diff a.safetensors a.safetensors", "convert a.safetensors b.npz --to f16",
	} {
		if out := succeeds(t, line, "[2J"); strings.ContainsAny(out, "\x1b\u009b\u202e\x7f\t") {
			t.Errorf("%s printed %q", line, out)
		}
	}
	var l listing
	if err := json.Unmarshal([]byte(succeeds(t, "info --json a.safetensors")), &l); err != nil || l.Tensors[0].Name != name || l.Metadata[name] != name {
		t.Errorf("the JSON holds %+v, %v", l, err)
	}
}

func TestShow(t *testing.T) {
	t.Chdir(t.TempDir())
	save(t, "a.npz", nil, item("x/w", dtype.F32, 0, 0, 8, 16, math.NaN(), math.Inf(1)), item("ids", dtype.I8, 1, 3, 3),
		item("z", dtype.C64, 4), item("none", dtype.F16), item("wide", dtype.F64, -math.MaxFloat64, math.MaxFloat64))
	succeeds(t, "show a.npz", "x/w F32 [6] 0 16 6 2 1 1", "z C64 [1] 0 4 2 1 0 0", "none F16 [0] - - - 0 0 0")
	succeeds(t, "show a.npz *w", "dtype=F32", "HISTOGRAM 0 2 █", "7 0 8 1 █", "15 1 █")
	succeeds(t, "show a.npz ids", "[1, 3, 3]", "1 1 █", "2 0 3 2 █")
	succeeds(t, "show a.npz wide", "-1.79769e+308 1 █", "1.57298e+308 1 █")
	succeeds(t, "show a.npz z", "imaginary")
	succeeds(t, "show a.npz none", "[]")
	fails(t, "show a.npz nothing", `"nothing" matches no tensor`)
}

func TestDiff(t *testing.T) {
	t.Chdir(t.TempDir())
	save(t, "a.safetensors", nil, item("w", dtype.F32, 1, 2, 3, 4), item("z", dtype.C64, 1), item("s", dtype.F32, 1), item("a", dtype.U8, 1))
	save(t, "b.npz", nil, item("w", dtype.F16, 1, 2, 3, 0), item("z", dtype.F64, 1), item("s", dtype.F32, 1, 1), item("b", dtype.U8, 1))
	succeeds(t, "diff a.safetensors b.npz", "w F32 → F16 4 2 0 1 0", "a: only in A", "b: only in B",
		"s: shape [1] in A, [2] in B", "1 equal, 1 different, 3 not compared")
	save(t, "c.safetensors", nil, item("c", dtype.F32, 1))
	save(t, "d.npy", nil, item("d", dtype.I8, 1))
	succeeds(t, "diff c.safetensors d.npy", "1 equal, 0 different, 0 not")
	fails(t, "diff c.safetensors b.npz", "nothing was compared")
}

func TestDiffFailsPastATolerance(t *testing.T) {
	t.Chdir(t.TempDir())
	w := func(x float64) archive.Item { return item("w", dtype.F32, 1, x) }
	save(t, "a.safetensors", nil, w(2))
	for name, items := range map[string][]archive.Item{"near": {w(2.5)}, "nan": {w(math.NaN())}, "more": {w(2), item("b", dtype.F32, 1)}} {
		save(t, name+".npz", nil, items...)
	}
	succeeds(t, "diff a.safetensors near.npz --tolerance 0.5")
	fails(t, "diff a.safetensors near.npz --tolerance 0.4", `"w"`, "0.4")
	fails(t, "diff a.safetensors nan.npz --tolerance 9", `"w"`)
	fails(t, "diff a.safetensors more.npz --tolerance 9", `"b"`)
	fails(t, "diff a.safetensors near.npz --tolerance nan", "0 or more")
}

func TestOneLongNameDoesNotWidenEveryRow(t *testing.T) {
	t.Chdir(t.TempDir())
	long := strings.Repeat("x", 20000)
	items, metadata := []archive.Item{item(long, dtype.F32, 1)}, map[string]string{long: "1"}
	for i := range 200 {
		items, metadata[fmt.Sprint(i)] = append(items, item(fmt.Sprint(i), dtype.F32, 1)), "1"
	}
	save(t, "a.safetensors", metadata, items...)
	for _, line := range []string{"info a.safetensors", "show a.safetensors", "diff a.safetensors a.safetensors"} {
		if out := succeeds(t, line, long); len(out) > 4*len(long) {
			t.Errorf("%s printed %d bytes", line, len(out))
		}
	}
}

func TestUsage(t *testing.T) {
	t.Chdir(t.TempDir())
	succeeds(t, "--help", "convert", "completion")
	succeeds(t, "completion bash", "__start_tensorbuf")
	fails(t, "info", "usage: tensorbuf info FILE")
	fails(t, "inf", "unknown command")
	fails(t, "info missing.npy", "missing.npy")
	put(t, "cut.safetensors", "\x40\x00\x00\x00\x00\x00\x00\x00{")
	fails(t, "info cut.safetensors", "cut.safetensors")
}
