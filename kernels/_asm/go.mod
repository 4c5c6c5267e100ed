module github.com/tensorbuf/tensorbuf/kernels/_asm

go 1.26.0
