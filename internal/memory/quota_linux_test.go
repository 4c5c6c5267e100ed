package memory

import (
	"testing"
	"testing/fstest"
)

func TestCgroupMemory(t *testing.T) {
	const ram, swap = 8000, 500
	for _, c := range []struct {
		name, groups string
		settings     map[string]string
		want         uint64
	}{
		{"none", "", nil, 8500},
		{"no quota", "0::/a\n", map[string]string{"a/memory.max": "max"}, 8500},
		{"container", "0::/\n", map[string]string{"memory.max": "1000", "memory.swap.max": "0"}, 1000},
		{"tighter parent", "0::/a/b:c\n", map[string]string{"a/memory.max": "1000", "a/b:c/memory.max": "2000"}, 1500},
		{"version 1", "4:memory:/a\n1:cpu:/b\n0::/\n", map[string]string{
			"memory/memory.limit_in_bytes": "9223372036854771712", "memory/a/memory.limit_in_bytes": "1000",
		}, 1500},
		{"version 1 container", "4:memory:/docker/id\n", map[string]string{
			"memory/memory.limit_in_bytes": "1000", "memory/memory.memsw.limit_in_bytes": "1200",
		}, 1200},
	} {
		root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(c.groups)}}
		for name, value := range c.settings {
			root["sys/fs/cgroup/"+name] = &fstest.MapFile{Data: []byte(value + "\n")}
		}
		if got := cgroupMemory(root, ram, swap); got != c.want {
			t.Errorf("%s: got %d, want %d", c.name, got, c.want)
		}
	}
}
