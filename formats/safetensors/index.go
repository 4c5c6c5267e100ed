package safetensors

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strconv"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/internal/container"
)

// The keys of an index's metadata that hold numbers.
const (
	totalSizeKey       = "total_size"
	totalParametersKey = "total_parameters"
)

// shardIndex is a model.safetensors.index.json.
type shardIndex struct {
	Metadata  map[string]jsontext.Value `json:"metadata"`
	WeightMap map[string]string         `json:"weight_map"`
}

// toUTF8 obeys and drops the byte order mark that Windows tools add.
func toUTF8(file []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), file)
	return text, err
}

// isIndex tells an index, which is JSON, from a safetensors file. The length that starts
// such a file may begin with the byte "{", but unlike JSON it always has a zero byte.
func isIndex(file []byte) bool {
	const enough = 1024
	text, err := toUTF8(file[:min(len(file), enough)])
	return err == nil && !bytes.Contains(text[:min(len(text), lengthBytes)], []byte{0}) && startsObject(text)
}

func parseIndex(text []byte) (index shardIndex, err error) {
	if len(text) > maxHeader {
		return index, corrupt("the index takes %d bytes, and the limit is %d", len(text), maxHeader)
	}
	if text, err = toUTF8(text); err == nil {
		err = json.Unmarshal(text, &index)
	}
	if err != nil {
		return index, corrupt("safetensors index: %w", err)
	}
	if index.WeightMap == nil {
		return index, corrupt("this JSON is not a safetensors index: it has no weight_map")
	}
	for name, shard := range index.WeightMap {
		index.WeightMap[name] = path.Clean(shard)
	}
	return index, nil
}

// readShards lists every tensor of the shards that an index names, even one that it leaves out.
func readShards(source *container.Source) (catalog, error) {
	index, err := parseIndex(source.Bytes())
	if err != nil {
		return catalog{}, err
	}
	all := catalog{metadata: index.textMetadata()}
	missing := maps.Clone(index.WeightMap)
	for _, name := range slices.Compact(slices.Sorted(maps.Values(index.WeightMap))) {
		shard, err := readShard(source, name)
		if err != nil {
			return catalog{}, fmt.Errorf("shard %q: %w", name, err)
		}
		for i, e := range shard.entries {
			if home, listed := index.WeightMap[e.Name]; listed && home != name {
				continue // the index chose another shard's copy
			}
			delete(missing, e.Name)
			e.Shard = name
			all.entries, all.data = append(all.entries, e), append(all.data, shard.data[i])
		}
		for key, value := range shard.metadata {
			if earlier, taken := all.metadata[key]; taken && earlier != value {
				key = shardKey(name, key)
			}
			all.metadata[key] = value
		}
	}
	if len(missing) > 0 {
		name := slices.Min(slices.Collect(maps.Keys(missing)))
		return catalog{}, corrupt("the index puts tensor %q in %q, which lacks it", name, missing[name])
	}
	return all, nil
}

// readShard follows a link wherever it leads, since users keep shards on other
// disks. That exposes no other kind of file, because a shard has to parse.
func readShard(index *container.Source, name string) (catalog, error) {
	source, err := index.Sibling(name)
	if err != nil {
		return catalog{}, err
	}
	return readFile(source)
}

// textMetadata leaves out the total size, which a cast would make wrong.
func (index shardIndex) textMetadata() map[string]string {
	metadata := map[string]string{}
	for key, value := range index.Metadata {
		text, err := jsontext.AppendUnquote(nil, value)
		if err != nil {
			text = value // not a string, so it stays JSON
		}
		metadata[key] = string(text)
	}
	delete(metadata, totalSizeKey)
	return metadata
}

func newIndex(shards []shard, metadata map[string]string) (shardIndex, error) {
	index := shardIndex{map[string]jsontext.Value{}, map[string]string{}}
	for key, text := range metadata {
		quoted, err := jsontext.AppendQuote(nil, text)
		if err != nil {
			return index, err
		}
		index.Metadata[key] = quoted
	}
	if n, err := strconv.ParseUint(metadata[totalParametersKey], 10, 64); err == nil {
		index.Metadata[totalParametersKey] = strconv.AppendUint(nil, n, 10)
	}
	var total int64
	for _, s := range shards {
		size, err := s.size()
		if err != nil {
			return index, err
		}
		total += size
		for _, item := range s.items {
			index.WeightMap[item.Name] = s.name
		}
	}
	index.Metadata[totalSizeKey] = strconv.AppendInt(nil, total, 10)
	return index, nil
}

func (index shardIndex) write(w io.Writer) error {
	text, err := json.Marshal(index, json.Deterministic(true), jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	if len(text) >= maxHeader {
		return fmt.Errorf("%w: the index takes %d bytes, and the limit is %d", archive.ErrUnsupported, len(text)+1, maxHeader)
	}
	_, err = w.Write(append(text, '\n'))
	return err
}
