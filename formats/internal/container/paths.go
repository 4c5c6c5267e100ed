package container

import (
	"os"
	"strings"
)

// HasSuffix is strings.HasSuffix in any letter case, for an ASCII suffix.
func HasSuffix(name, suffix string) bool {
	return len(name) >= len(suffix) && strings.EqualFold(name[len(name)-len(suffix):], suffix)
}

// IsFolder reports whether a path names a folder, or ends in a separator.
func IsFolder(path string) bool {
	if path != "" && os.IsPathSeparator(path[len(path)-1]) {
		return true
	}
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
