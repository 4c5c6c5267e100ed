package container

import "os"

// mapFile reads the file, because WebAssembly cannot map one.
func mapFile(path string) (data []byte, unmap func() error, err error) {
	data, err = os.ReadFile(path)
	return data, func() error { return nil }, err
}
