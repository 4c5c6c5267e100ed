//go:build (amd64 || arm64) && !race

package npy_test

import (
	"archive/zip"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/npy"
	"github.com/tensorbuf/tensorbuf/tensor"
)

const (
	mebibyte = 1 << 20
	largest  = 100 * mebibyte
	// The variables by which a test tells its child process what to do.
	archiveVariable = "TENSORBUF_TEST_NPZ"
	capVariable     = "TENSORBUF_TEST_CAP"
)

func TestMembersAreInflatedOneAtATime(t *testing.T) {
	if path := os.Getenv(archiveVariable); path != "" {
		readInChild(t, must(npy.Open(path)), os.Getenv(capVariable))
		return
	}
	var members []member
	for i, size := range []int{largest / 2, largest, 2 * mebibyte, largest / 3, largest} {
		header := arrayFile("'|u1'", fmt.Sprintf("(%d,)", size), "")
		members = append(members, member{fmt.Sprint(i, ".npy"), zip.Deflate, append(header, make([]byte, size)...), nil})
	}
	path := filepath.Join(t.TempDir(), "a.npz")
	check(t, os.WriteFile(path, zipOf(members...), 0o600))
	for _, ulimit := range []string{"", "-v", "-d"} {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), archiveVariable+"="+path, capVariable+"="+ulimit)
		if output, err := child.CombinedOutput(); errors.Is(err, unix.ENOEXEC) {
			t.Skip("an emulated test cannot start itself")
		} else if err != nil {
			t.Errorf("ulimit %q: %v\n%.2000s", ulimit, err, output)
		}
	}
}

func readInChild(t *testing.T, f archive.File, ulimit string) {
	switch ulimit {
	case "-v":
		leaveRoom(t, unix.RLIMIT_AS, "VmSize")
	case "-d":
		leaveRoom(t, unix.RLIMIT_DATA, "VmData")
	}
	before := processSize("RssAnon")
	for _, e := range f.Entries() {
		_, err := f.Tensor(e.Name)
		check(t, err)
		if used := processSize("RssAnon") - before; used > largest*5/4 {
			t.Errorf("%d MiB are in use after member %s", used/mebibyte, e.Name)
		}
	}
	if ulimit == "" {
		return
	}
	// Members that are kept cannot all fit, and that must be an error and no crash.
	var kept []*tensor.Tensor
	var err error
	for err == nil && len(kept) < 4 {
		var x *tensor.Tensor
		x, err = f.Tensor("1")
		kept = append(kept, x)
	}
	if !errors.Is(err, tensor.ErrTooLarge) || !strings.Contains(err.Error(), "ulimit") {
		t.Errorf("after %d members: %v", len(kept), err)
	}
	runtime.KeepAlive(kept)
}

// leaveRoom sets a limit with room for one member and the heap's margin, but not for two.
func leaveRoom(t *testing.T, resource int, field string) {
	size := uint64(processSize(field) + largest + 90*mebibyte)
	limit := unix.Rlimit{Cur: size, Max: size}
	check(t, unix.Setrlimit(resource, &limit))
	if check(t, unix.Getrlimit(resource, &limit)); limit.Cur != size {
		t.Skip("the cap has no effect, as under an emulator")
	}
}

func processSize(field string) (bytes int) {
	_, rest, _ := strings.Cut(string(must(os.ReadFile("/proc/self/status"))), field+":")
	must(fmt.Sscan(rest, &bytes))
	return bytes << 10
}
