// The loop around every generated kernel. call, in call_arm64.s, sets:
//
//	R5  the Args       R10, R11, R12  the current row of Dst, Src and Aux
//	R3  Params         R0, R1, R2     the current step within those rows
//	                   R8             rows left
//	                   R6             elements left after this step
//
// R13 is scratch. CONSTANTS sets R4. PITCHES sets R14 and R15.

#include "textflag.h"
#include "go_asm.h"

// KERNEL starts a kernel, and puts its address in a slot of its entry table.
#define KERNEL(table, slot, name) \
	DATA table+(8*slot)(SB)/8, $name<>(SB) \
	TEXT name<>(SB), NOSPLIT|NOFRAME, $0

#define LOOP(step) \
row: \
	MOVD R10, R0 \
	MOVD R11, R1 \
	MOVD R12, R2 \
	MOVD Args_N(R5), R6 \
	SUB $step, R6 \
loop:

#define LOOP_WEIGHTED \
row: \
	MOVD R10, R0 \
	MOVW (R12), R1 \
	MADD R14, R11, R1, R1 \
	ADD $4, R12, R2 \
	MOVD Args_N(R5), R6 \
loop:

#define NEXT_WEIGHT \
	ADD R14, R1 \
	ADD $4, R2 \
	SUBS $1, R6 \
	BGT loop

#define LOOP_INDEXED(step) \
row: \
	MOVD R10, R0 \
	MOVD (R12), R1 \
	MADD R14, R11, R1, R1 \
	MOVD Args_N(R5), R6 \
	SUB $step, R6 \
loop:

// BACK moves a pointer by R6 elements, which is negative.
#define BACK(pointer, bits) \
	MOVD $bits, R13 \
	MUL R6, R13 \
	ADD R13->3, pointer

#define DOWN(row, stride) \
	MOVD stride(R5), R13 \
	ADD R13, row

// A row that ends within a step runs that step again, moved back to end with
// the row. Each NEXT advances, then has AGAIN, moves back, and has ONCE_MORE.
#define AGAIN(step, dstBits) \
	ADD $(step*dstBits/8), R0 \
	SUBS $step, R6 \
	BGE loop \
	CMN $step, R6 \
	BEQ nextRow \
	BACK(R0, dstBits)

#define END_ROW \
	MOVD ZR, R6 \
	B loop \
nextRow:

#define NEXT_ROW \
	DOWN(R10, Args_DstStride) \
	DOWN(R11, Args_SrcStride) \
	DOWN(R12, Args_AuxStride) \
	SUBS $1, R8 \
	BGT row

#define ONCE_MORE \
	END_ROW \
	NEXT_ROW

#define NEXT(step, dstBits, srcBits) \
	ADD $(step*srcBits/8), R1 \
	AGAIN(step, dstBits) \
	BACK(R1, srcBits) \
	ONCE_MORE

// NEXT_IN_ROW is NEXT_AUX for a kernel that has more to do before NEXT_ROW.
#define NEXT_IN_ROW(step, dstBits, srcBits, auxBits) \
	ADD $(step*srcBits/8), R1 \
	ADD $(step*auxBits/8), R2 \
	AGAIN(step, dstBits) \
	BACK(R1, srcBits) \
	BACK(R2, auxBits) \
	END_ROW

#define NEXT_AUX(step, dstBits, srcBits, auxBits) \
	NEXT_IN_ROW(step, dstBits, srcBits, auxBits) \
	NEXT_ROW

#define NEXT_BACKWARD(step) \
	SUB $step, R1 \
	AGAIN(step, 8) \
	SUB R6, R1 \
	ONCE_MORE

// ROW points R13 at r pitches past a pointer.
#define ROW(pointer, pitch, r) \
	MOVD $r, R13 \
	MADD pitch, pointer, R13, R13

#define NEXT_DOWN(step, dstBits) \
	ROW(R1, R14, step) \
	MOVD R13, R1 \
	AGAIN(step, dstBits) \
	MADD R14, R1, R6, R1 \
	ONCE_MORE

// POOL loads a constant.
#define CONSTANTS(pool) MOVD $pool(SB), R4
#define POOL(offset, register) FMOVQ offset(R4), register

#define PITCHES \
	MOVD Args_SrcPitch(R5), R14 \
	MOVD Args_DstPitch(R5), R15

#define THIRD ADD R14, R2, R7

#define DONE RET
