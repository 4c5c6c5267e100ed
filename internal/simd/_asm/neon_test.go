package main

import (
	"encoding/binary"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestNEONEncodingsMatchGNUAssembler(t *testing.T) {
	const prefix = "aarch64-linux-gnu-"
	if _, err := exec.LookPath(prefix + "as"); err != nil {
		if os.Getenv("TENSORBUF_REQUIRE_ALL") != "" {
			t.Fatal(err)
		}
		t.Skip("needs binutils-aarch64-linux-gnu")
	}
	target := newNEON()
	generate(target)
	names := slices.Sorted(maps.Keys(target.used))
	var source strings.Builder
	for _, name := range names {
		source.WriteString(strings.NewReplacer("vD", "v3", "vN", "v17", "vM", "v30").Replace(target.used[name].gnu) + "\n")
	}
	object := filepath.Join(t.TempDir(), "neon.o")
	as := exec.Command(prefix+"as", "-o", object)
	as.Stdin = strings.NewReader(source.String())
	for _, command := range []*exec.Cmd{as, exec.Command(prefix+"objcopy", "-O", "binary", object)} {
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	code, err := os.ReadFile(object)
	if err != nil || len(code) != 4*len(names) {
		t.Fatalf("read %d bytes for %d instructions: %v", len(code), len(names), err)
	}
	for i, name := range names {
		in := target.used[name]
		got := in.encoding | 3 | 17<<5
		if in.operands == 3 {
			got |= 30 << 16
		}
		if want := binary.LittleEndian.Uint32(code[4*i:]); got != want {
			t.Errorf("%s: encoded as %08x, want %08x", in.gnu, got, want)
		}
	}
}
