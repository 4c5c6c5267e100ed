module github.com/tensorbuf/tensorbuf/examples/images

go 1.27.0

require (
	github.com/disintegration/imaging v1.6.2
	github.com/tensorbuf/tensorbuf v0.0.0
)

require (
	github.com/x448/float16 v0.8.4 // indirect
	golang.org/x/image v0.49.0 // indirect
	golang.org/x/sys v0.51.0 // indirect
)

replace github.com/tensorbuf/tensorbuf => ../..
