//go:build !linux

package container

import "os"

func startWriteBack(*os.File, int64, int64) {}
