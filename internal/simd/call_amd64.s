//go:build !purego

#include "textflag.h"
#include "go_asm.h"

// func call(tier Tier, k Kernel, args *Args)
TEXT ·call(SB), NOSPLIT|NOFRAME, $0-16
	LEAQ    ·avx2Entries(SB), CX
	LEAQ    ·avx512Entries(SB), DX
	CMPB    tier+0(FP), $const_AVX512
	CMOVQEQ DX, CX
	MOVBQZX k+1(FP), DX
	MOVQ    args+8(FP), AX
	MOVQ    Args_Dst(AX), R10
	MOVQ    Args_Src(AX), R11
	MOVQ    Args_Aux(AX), R12
	MOVQ    Args_Params(AX), BX
	MOVQ    Args_Rows(AX), R8
	LEAQ    ·constants(SB), R9
	MOVQ    -8(CX)(DX*8), CX
	JMP     CX

// func fence()
TEXT ·fence(SB), NOSPLIT|NOFRAME, $0
	SFENCE
	RET
