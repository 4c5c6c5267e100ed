package release

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

// A user must be able to copy an example, with its tests, into a module of their own.
func TestExamplesImportNothingInternal(t *testing.T) {
	files := 0
	err := fs.WalkDir(os.DirFS(root), "examples", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".go" {
			return err
		}
		files++
		file, err := parser.ParseFile(token.NewFileSet(), name, read(t, name), parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			// A test is not for users to copy, and must find its peers as all the others do.
			if strings.HasSuffix(name, "_test.go") && strings.HasSuffix(spec.Path.Value, `/testenv"`) {
				continue
			}
			if slices.Contains(strings.Split(strings.Trim(spec.Path.Value, "\"`"), "/"), "internal") {
				t.Errorf("%s imports %s", name, spec.Path.Value)
			}
		}
		return nil
	})
	if err != nil || files == 0 {
		t.Fatalf("read %d files: %v", files, err)
	}
}
