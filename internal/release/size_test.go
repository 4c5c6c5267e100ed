package release

import (
	"os"
	"testing"

	// Makes go test run these tests again when the package changes.
	_ "github.com/tensorbuf/tensorbuf/kernels"
)

func TestOneDirectCastLinksLittle(t *testing.T) {
	checkGrowth(t, 300_000, `package main

import (
	"fmt"

	"`+module+`/kernels"
)

func main() {
	dst := make([]float32, 1)
	kernels.F16ToF32(dst, []uint16{0x3C00})
	fmt.Println(dst[0])
}`)
}

// Of this, 200 KB is the start-up of log/slog and encoding/json, which Tensor's log and JSON forms import.
func TestTheReadmeProgramLinksLittle(t *testing.T) {
	checkGrowth(t, 1_650_000, goSnippet.FindStringSubmatch(read(t, "README.md"))[1])
}

// checkGrowth fails if a program is more than limit bytes larger than one that prints a line.
func checkGrowth(t *testing.T, limit int64, source string) {
	t.Helper()
	for key, value := range map[string]string{"GOOS": "linux", "GOARCH": "amd64", "CGO_ENABLED": "0"} {
		t.Setenv(key, value)
	}
	size := func(source string) int64 {
		info, err := os.Stat(build(t, source))
		if err != nil {
			t.Fatal(err)
		}
		return info.Size()
	}
	growth := size(source) - size(`package main; import "fmt"; func main() { fmt.Println("hello") }`)
	t.Logf("the program grows by %d bytes", growth)
	if growth > limit {
		t.Errorf("the program grows by %d bytes, want at most %d", growth, limit)
	}
}
