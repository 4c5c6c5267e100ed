package safetensors

import (
	"maps"
	"strings"

	"github.com/tensorbuf/tensorbuf/formats/internal/container"
)

// formatKey is the one key that Transformers looks for in every shard.
const formatKey = "format"

// A shard repeats the model's metadata only if that takes at most repeatedBytes,
// or one part in repeatedShare of its data. The output then grows linearly,
// however many shards and keys there are.
const (
	repeatedBytes = 1 << 10
	repeatedShare = 100
)

// shardKey is the key for a shard's value that differs from the model's.
func shardKey(shard, key string) string { return shard + ":" + key }

// spreadMetadata returns the metadata for each shard's header. The first shard
// has all of it, as the index does, so the others can lose nothing.
func spreadMetadata(all map[string]string, shards []shard) ([]map[string]string, error) {
	common, own := splitMetadata(all, shards)
	commonSize := textSize(common)
	minimal := map[string]string{}
	if format, found := common[formatKey]; found && len(format) <= repeatedBytes {
		minimal[formatKey] = format
	}
	headers := make([]map[string]string, len(shards))
	for i, s := range shards {
		size, err := s.size()
		switch {
		case err != nil:
			return nil, err
		case i == 0:
			headers[i] = all
			continue
		case commonSize <= max(repeatedBytes, size/repeatedShare):
			headers[i] = maps.Clone(common)
		default:
			headers[i] = maps.Clone(minimal)
		}
		maps.Copy(headers[i], own[s.name])
	}
	return headers, nil
}

// splitMetadata undoes shardKey for the shards that are being written.
func splitMetadata(all map[string]string, shards []shard) (common map[string]string, own map[string]map[string]string) {
	common, own = map[string]string{}, map[string]map[string]string{}
	for _, s := range shards {
		own[s.name] = map[string]string{}
	}
	for key, value := range all {
		name, plainKey, isShardKey := strings.Cut(key, ":")
		if _, differs := all[plainKey]; isShardKey && differs && own[name] != nil {
			own[name][plainKey] = value
		} else {
			common[key] = value
		}
	}
	return common, own
}

// textSize is about the size of metadata as JSON.
func textSize(metadata map[string]string) (size int64) {
	for key, value := range metadata {
		size += int64(len(key) + len(value) + len(`"":"",`))
	}
	return size
}

// size returns the bytes of a shard's elements.
func (s shard) size() (total int64, err error) {
	for _, item := range s.items {
		size, err := container.Size(item.DType, item.Shape)
		if err != nil {
			return 0, err
		}
		total += size
	}
	return total, nil
}
