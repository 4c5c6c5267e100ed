// The loop around every generated kernel. call, in call_amd64.s, sets:
//
//	AX  the Args       R10, R11, R12  the current row of Dst, Src and Aux
//	BX  Params         DI, SI, DX     the current step within those rows
//	                   R8             rows left
//	                   CX             elements left after this step
//
// R13 is scratch. CONSTANTS sets R9. PITCHES sets R14 and R15.

#include "textflag.h"
#include "go_asm.h"

// KERNEL starts a kernel, and puts its address in a slot of its entry table.
#define KERNEL(table, slot, name) \
	DATA table+(8*slot)(SB)/8, $name<>(SB) \
	TEXT name<>(SB), NOSPLIT|NOFRAME, $0

#define LOOP(step) \
row: \
	MOVQ R10, DI \
	MOVQ R11, SI \
	MOVQ R12, DX \
	MOVQ Args_N(AX), CX \
	SUBQ $step, CX \
	PCALIGN $32 \
loop:

// LOOP_INDEXED also starts to fetch the row that comes eight later.
#define LOOP_INDEXED(step) \
row: \
	MOVQ R10, DI \
	MOVQ (R12), SI \
	IMULQ R14, SI \
	ADDQ R11, SI \
	MOVQ Args_N(AX), CX \
	SUBQ $step, CX \
	CMPQ R8, $8 \
	JLE loop \
	MOVQ 64(R12), R13 \
	IMULQ R14, R13 \
	PREFETCHT0 (R11)(R13*1) \
	PREFETCHT0 63(R11)(R13*1) \
	PCALIGN $32 \
loop:

// LOOP_WEIGHTED starts at the row of Src whose number is the first int32 of this row of Aux.
#define LOOP_WEIGHTED \
row: \
	MOVQ R10, DI \
	MOVLQSX (R12), SI \
	IMULQ R14, SI \
	ADDQ R11, SI \
	LEAQ 4(R12), DX \
	MOVQ Args_N(AX), CX \
loop:

#define NEXT_WEIGHT \
	ADDQ R14, SI \
	ADDQ $4, DX \
	DECQ CX \
	JGT loop

// BACK moves a pointer by CX elements, which is negative.
#define BACK(pointer, bits) \
	IMUL3Q $bits, CX, R13 \
	SARQ $3, R13 \
	ADDQ R13, pointer

// A row that ends within a step runs that step again, moved back to end with
// the row. Each NEXT advances, then has AGAIN, moves back, and has ONCE_MORE.
#define AGAIN(step, dstBits) \
	ADDQ $(step*dstBits/8), DI \
	SUBQ $step, CX \
	JGE loop \
	CMPQ CX, $-step \
	JEQ nextRow \
	BACK(DI, dstBits)

#define END_ROW \
	XORL CX, CX \
	JMP loop \
nextRow:

#define NEXT_ROW \
	ADDQ Args_DstStride(AX), R10 \
	ADDQ Args_SrcStride(AX), R11 \
	ADDQ Args_AuxStride(AX), R12 \
	DECQ R8 \
	JGT row

#define ONCE_MORE \
	END_ROW \
	NEXT_ROW

#define NEXT(step, dstBits, srcBits) \
next: \
	ADDQ $(step*srcBits/8), SI \
	AGAIN(step, dstBits) \
	BACK(SI, srcBits) \
	ONCE_MORE

// NEXT_IN_ROW is NEXT_AUX for a kernel that has more to do before NEXT_ROW.
#define NEXT_IN_ROW(step, dstBits, srcBits, auxBits) \
next: \
	ADDQ $(step*srcBits/8), SI \
	ADDQ $(step*auxBits/8), DX \
	AGAIN(step, dstBits) \
	BACK(SI, srcBits) \
	BACK(DX, auxBits) \
	END_ROW

#define NEXT_AUX(step, dstBits, srcBits, auxBits) \
	NEXT_IN_ROW(step, dstBits, srcBits, auxBits) \
	NEXT_ROW

#define NEXT_BACKWARD(step) \
	SUBQ $step, SI \
	AGAIN(step, 8) \
	SUBQ CX, SI \
	ONCE_MORE

#define NEXT_DOWN(step, dstBits) \
next: \
	IMUL3Q $step, R14, R13 \
	ADDQ R13, SI \
	AGAIN(step, dstBits) \
	IMULQ R14, CX \
	ADDQ CX, SI \
	ONCE_MORE

// CONSTANTS points to those of the kernel's family.
#define CONSTANTS(pool) LEAQ pool(SB), R9

// POOL loads a constant.
#define POOL(offset, register) VMOVUPS offset(R9), register

#define PITCHES \
	MOVQ Args_SrcPitch(AX), R14 \
	MOVQ Args_DstPitch(AX), R15

// The third stream is addressed from DX and R14.
#define THIRD

#define DONE \
	VZEROUPPER \
	RET

#define UNLESS_STREAMING \
	CMPB Args_Stream(AX), $0 \
	JNE streaming

#define STREAMING streaming:
#define SLOW_PATH slow:

// A streaming call reads from memory, far enough ahead to cross page ends,
// where the hardware prefetcher stops.
#define FETCH(offset) PREFETCHT0 (1024+offset)(SI)
