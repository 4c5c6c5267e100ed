package release

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// loopOwners are the iterator, the stages, the cast router and the planner, and what they are built on.
var loopOwners = []string{"internal/loop", "internal/simd", "internal/cast", "internal/planner", "internal/parallel", "internal/layout"}

// reserved lists the names that only loopOwners may use, by package.
var reserved = map[string][]string{
	"internal/simd":     {"Args"},
	"internal/layout":   {"Chunks", "NewChunks"},
	"internal/planner":  {"Chunk"},
	"internal/parallel": {"For", "Pool", "Occupy", "Threads", "Worth", "IsLarge", "ThreadBytes"},
}

// otherGoroutines lists the code that starts goroutines for something other than a loop over tensors.
var otherGoroutines = []string{
	"bench",                               // gives its peers as many threads as we have
	"examples",                            // stand for users' programs
	"formats/internal/container/spool.go", // writes a file in the background
	"internal/memory/memorytest",          // watches the garbage collector
}

func isUnder(name string, roots []string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return name == root || strings.HasPrefix(name, root+"/") })
}

// Everything else runs under package loop, and calls kernels through a simd.Stage.
func TestOnlyTheLoopOwnersCutChunksAndStartThreads(t *testing.T) {
	const root = "../.."
	files := 0
	err := filepath.WalkDir(root, func(file string, _ fs.DirEntry, err error) error {
		name := strings.TrimPrefix(filepath.ToSlash(file), root+"/")
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") || isUnder(name, loopOwners) {
			return err
		}
		positions := token.NewFileSet()
		parsed, err := parser.ParseFile(positions, file, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		files++
		forbidden := reservedIn(parsed)
		for node := range ast.Preorder(parsed) {
			var problem string
			if n, ok := node.(*ast.SelectorExpr); ok {
				if x, ok := n.X.(*ast.Ident); ok && slices.Contains(forbidden[x.Name], n.Sel.Name) {
					problem = "uses " + x.Name + "." + n.Sel.Name
				}
			}
			if startsGoroutine(node) && !isUnder(name, otherGoroutines) {
				problem = "starts a goroutine"
			}
			if problem != "" {
				t.Errorf("%s:%d %s; use package loop or a simd.Stage", name, positions.Position(node.Pos()).Line, problem)
			}
		}
		return nil
	})
	if err != nil || files == 0 {
		t.Fatalf("read %d files: %v", files, err)
	}
}

// reservedIn returns the reserved names under the names by which a file imports their packages.
func reservedIn(file *ast.File) map[string][]string {
	names := map[string][]string{}
	for _, spec := range file.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value)
		local := path.Base(imported)
		if spec.Name != nil {
			local = spec.Name.Name
		}
		names[local] = reserved[strings.TrimPrefix(imported, module+"/")]
	}
	return names
}

// startsGoroutine finds a go statement, or a call such as sync.WaitGroup's Go.
func startsGoroutine(node ast.Node) bool {
	if call, ok := node.(*ast.CallExpr); ok {
		method, ok := call.Fun.(*ast.SelectorExpr)
		return ok && method.Sel.Name == "Go" && len(call.Args) == 1
	}
	_, ok := node.(*ast.GoStmt)
	return ok
}
