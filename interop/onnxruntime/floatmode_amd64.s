#include "textflag.h"

// The low six bits of MXCSR record past exceptions, and are no part of the mode.
TEXT ·readFloatMode(SB), NOSPLIT, $8-8
	STMXCSR (SP)
	MOVL    (SP), AX
	ANDL    $0xFFC0, AX
	MOVQ    AX, ret+0(FP)
	RET

TEXT ·writeFloatMode(SB), NOSPLIT, $8-8
	MOVQ    m+0(FP), AX
	MOVL    AX, (SP)
	LDMXCSR (SP)
	RET
