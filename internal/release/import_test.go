package release

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	// Makes go test run these tests again when the package changes.
	_ "github.com/tensorbuf/tensorbuf/tensor"
)

const module = "github.com/tensorbuf/tensorbuf"

func TestTensorCompilesFewOutsideModules(t *testing.T) {
	allowed := []string{module, "golang.org/x/sys", "github.com/x448/float16"}
	for _, system := range []string{"linux", "darwin", "windows"} {
		t.Setenv("GOOS", system)
		t.Setenv("GOARCH", "amd64")
		modules := strings.Fields(goCommand(t, "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", "./tensor"))
		if !slices.Contains(modules, module) {
			t.Fatalf("go list gave %q", modules)
		}
		for _, name := range modules {
			if !slices.Contains(allowed, name) {
				t.Errorf("on %s, tensor compiles %s", system, name)
			}
		}
	}
}

func TestTensorBuildsNoTablesAtStartUp(t *testing.T) {
	const limit = 2048 // bytes for each package: room for error values and small lists
	cmd := exec.CommandContext(t.Context(), build(t, `package main; import _ "`+module+`/tensor"; func main() {}`))
	cmd.Env = append(os.Environ(), "GODEBUG=inittrace=1")
	trace, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(trace), "init runtime @") {
		t.Fatalf("no trace: %v\n%s", err, trace)
	}
	for line := range strings.Lines(string(trace)) {
		if !strings.HasPrefix(line, "init "+module) {
			continue
		}
		t.Log(strings.TrimSpace(line))
		var name string
		var start, clock float64
		var allocated int
		if _, err := fmt.Sscanf(line, "init %s @%f ms, %f ms clock, %d bytes", &name, &start, &clock, &allocated); err != nil {
			t.Fatal(err)
		}
		if allocated > limit {
			t.Errorf("%s allocates %d bytes at start-up, want at most %d", name, allocated, limit)
		}
	}
}
