//go:build !linux

package memory

func machineMemory() (size uint64, known bool) { return 0, false }

func isCapped() bool { return false }

func spareUnderCaps() uint64 { return 0 }

func adviseHugePages([]byte) {}
