//go:build !purego

#include "textflag.h"
#include "go_asm.h"

// func call(entry uintptr, args *Args)
TEXT ·call(SB), NOSPLIT|NOFRAME, $0-16
	MOVQ    entry+0(FP), CX
	MOVQ    args+8(FP), AX
	MOVQ    Args_Dst(AX), R10
	MOVQ    Args_Src(AX), R11
	MOVQ    Args_Aux(AX), R12
	MOVQ    Args_Params(AX), BX
	MOVQ    Args_Rows(AX), R8
	JMP     CX

// func fence()
TEXT ·fence(SB), NOSPLIT|NOFRAME, $0
	SFENCE
	RET
