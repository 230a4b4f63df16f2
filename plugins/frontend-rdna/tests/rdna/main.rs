//! Tests of the RDNA frontend. LLVM's assembler is the judge of encodings, and the ISA guide of meanings.

mod decoder;
mod llvm;
