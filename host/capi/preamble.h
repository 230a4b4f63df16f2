// hotshade: a shader recompiler and cache for console emulators. MIT OR Apache-2.0.
//
// This file is generated. It is C11 and C++11, for 64-bit targets. docs/embedding.md shows how to use it.
//
// An emulator adopts hotshade in three steps, each worth taking alone:
//
//   1. Write a trace of your own cache      hotshade_trace_*
//   2. Put your compiler behind our cache   hotshade_runtime_*, _cache_*, _entry_*, _transaction_*
//   3. Use our recompiler                   hotshade_runtime_*, _target_*, _layout_*, _shader_*, _resolve*
//      and, with either compiler, our store hotshade_store_*, _pipeline_*
//
// Rules that hold for every function:
//
//   Status    It returns a hotshade_status, and a failure goes to the log too. Those that can fail in a correct program
//             also take a hotshade_error, which may be null; if that has no `size`, the call does nothing but fail.
//             It never prints, ends the process or unwinds.
//   Structs   Zero a struct, and set its `size` to its sizeof, whether you fill it or we do. Zero is each field's
//             default. Later versions add fields at the end, so a program keeps working with a newer library. An older
//             one refuses a field or a flag that it lacks, unless that is zero. The members of an array have one size.
//   Handles   A handle is a number. One that is null, released or of another type gives HOTSHADE_BAD_HANDLE. A call
//             that gives a handle sets it to null if it fails. Handles may be released in any order.
//   Pointers  Yours are needed only during the call, unless it says otherwise. Ours are never yours to free. A pointer
//             may be null where its count is zero, and where "none" is offered. Text is UTF-8, and ends in a zero.
//   Threads   "Any" is any thread, or a fiber with 64 KiB of stack, at the same time as any other call. Nothing is tied
//             to the thread that made it. "Any of yours" leaves out our threads, and so your callbacks.
//   Floats    A call has the default floating-point state, in your callbacks too, and then restores yours.
//   Callbacks They must return: no exception and no longjmp may leave one.
