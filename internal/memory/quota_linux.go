package memory

import (
	"io/fs"
	"math"
	"path"
	"strconv"
	"strings"
)

const unlimited = math.MaxInt64

// cgroupMemory returns the most memory and swap that the process's control
// groups allow, given what the machine has. The kernel kills a process that passes it.
func cgroupMemory(root fs.FS, ram, swap uint64) uint64 {
	both := uint64(unlimited)
	groups, _ := fs.ReadFile(root, "proc/self/cgroup") // Without it, there is no quota to find.
	for line := range strings.Lines(string(groups)) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
		switch controller, group, _ := strings.Cut(line, ":"); controller {
		case "": // version 2
			ram = min(ram, tightest(root, "sys/fs/cgroup", group, "memory.max"))
			swap = min(swap, tightest(root, "sys/fs/cgroup", group, "memory.swap.max"))
		case "memory":
			ram = min(ram, tightest(root, "sys/fs/cgroup/memory", group, "memory.limit_in_bytes"))
			both = tightest(root, "sys/fs/cgroup/memory", group, "memory.memsw.limit_in_bytes")
		}
	}
	return min(ram+swap, both)
}

// tightest returns the least value of a setting in a group and its ancestors.
// That reaches the top of the mount, which is where a container sees its own group.
func tightest(root fs.FS, mount, group, setting string) uint64 {
	least := uint64(unlimited)
	for group = path.Join("/", group); ; group = path.Dir(group) {
		text, _ := fs.ReadFile(root, path.Join(mount, group, setting)) // Absent means no limit, as does "max".
		if size, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64); err == nil {
			least = min(least, size)
		}
		if group == "/" {
			return least
		}
	}
}
