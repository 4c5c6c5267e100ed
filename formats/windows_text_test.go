package formats_test

import (
	"encoding/binary"
	"os"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/formats"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func TestAnIndexAsWindowsSavesIt(t *testing.T) {
	t.Chdir(t.TempDir())
	item := archive.NewItem("é", tensor.Must(tensor.FromSlice([]float32{1}, 1)))
	if err := formats.Write(t.Context(), "a.safetensors", archive.Contents{Items: []archive.Item{item}}); err != nil {
		t.Fatal(err)
	}
	const text = "\uFEFF{\r\n\"weight_map\": {\"é\": \"a.safetensors\"}\r\n}\r\n"
	var little, big []byte
	for _, r := range text {
		little, big = binary.LittleEndian.AppendUint16(little, uint16(r)), binary.BigEndian.AppendUint16(big, uint16(r))
	}
	for name, data := range map[string][]byte{"utf8.index.json": []byte(text), "little.index.json": little, "big.index.json": big} {
		if err := os.WriteFile(name, data, 0o600); err != nil {
			t.Fatal(err)
		}
		file, err := formats.Open(name)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := file.Tensor("é"); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		_ = file.Close()
	}
}

func TestABrokenIndexIsCalledAnIndex(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("a.index.json", []byte("// a comment\n{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := formats.Open("a.index.json"); err == nil || !strings.Contains(err.Error(), "invalid character '/'") {
		t.Errorf("got %v", err)
	}
}
