module github.com/tensorbuf/tensorbuf/internal/simd/_asm

go 1.27.0
