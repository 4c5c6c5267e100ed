//go:build !purego

#include "textflag.h"
#include "go_asm.h"

// func call(entry uintptr, args *Args)
TEXT ·call(SB), NOSPLIT|NOFRAME, $0-16
	MOVD  entry+0(FP), R6
	MOVD  args+8(FP), R5
	MOVD  Args_Dst(R5), R10
	MOVD  Args_Src(R5), R11
	MOVD  Args_Aux(R5), R12
	MOVD  Args_Params(R5), R3
	MOVD  Args_Rows(R5), R8
	JMP   (R6)
