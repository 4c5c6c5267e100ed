package container

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteBack sends a range of a file to the disk, and does not wait for it.
func startWriteBack(file *os.File, offset, length int64) {
	// It is only a head start: the sync that follows reports any failure.
	_ = unix.SyncFileRange(int(file.Fd()), offset, length, unix.SYNC_FILE_RANGE_WRITE)
}
