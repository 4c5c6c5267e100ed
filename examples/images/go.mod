module github.com/tensorbuf/tensorbuf/examples/images

go 1.27.0

require (
	github.com/gen2brain/webp v0.6.4
	github.com/kovidgoyal/imaging v1.9.0
	github.com/tensorbuf/tensorbuf v0.0.0
)

require (
	github.com/ebitengine/purego v0.11.3 // indirect
	github.com/kovidgoyal/go-parallel v1.1.1 // indirect
	github.com/kovidgoyal/go-shm v1.0.0 // indirect
	github.com/rwcarlsen/goexif v0.0.0-20190401172101-9e8deecbddbd // indirect
	github.com/x448/float16 v0.8.4 // indirect
	golang.org/x/image v0.49.0 // indirect
	golang.org/x/sys v0.51.0 // indirect
)

replace github.com/tensorbuf/tensorbuf => ../..
