package memory

import (
	"os"

	"golang.org/x/sys/unix"
)

// machineMemory returns physical memory plus swap, past which Linux refuses a
// single mapping under its default overcommit policy, or the process's quota if that is less.
func machineMemory() (size uint64, known bool) {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return 0, false
	}
	unit := uint64(info.Unit)
	size = cgroupMemory(os.DirFS("/"), uint64(info.Totalram)*unit, uint64(info.Totalswap)*unit) //nolint:unconvert // 32 bits wide on 386
	return min(size, largestUnderUlimit()), true
}

// adviseHugePages saves most of the page faults of a large fresh block.
func adviseHugePages(data []byte) { advise(data, unix.MADV_HUGEPAGE) }

// populate maps the pages under data for writing, from Linux 5.14 on. It keeps their contents.
func populate(data []byte) { advise(data, unix.MADV_POPULATE_WRITE) }

// discardPages gives the memory under data back to the system. It stays mapped, and reads as zeros.
func discardPages(data []byte) { advise(data, unix.MADV_DONTNEED) }

// advise applies to the pages that lie wholly inside data.
func advise(data []byte, advice int) {
	if page := os.Getpagesize(); len(data) >= 2*page {
		pages := alignUp(data, page)
		// It is only advice: if the kernel refuses, nothing is lost.
		_ = unix.Madvise(pages[:len(pages)&^(page-1)], advice)
	}
}
