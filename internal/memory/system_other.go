//go:build !linux

package memory

func machineMemory() (size uint64, known bool) { return 0, false }

func hasUlimit() bool { return false }

func spareUnderUlimit() uint64 { return 0 }

func adviseHugePages([]byte) {}

func populate([]byte) {}

func discardPages([]byte) {}
