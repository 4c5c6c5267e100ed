//go:build !linux

package memory

func machineMemory() (size uint64, known bool) { return 0, false }

func adviseHugePages([]byte) {}
