//! Asks a driver for a key without trusting it: not to stay within the structure, to fill it in, or to keep registers.
#![allow(unsafe_code)]

use ash::vk;

use super::khr::{self, MAX_PIPELINE_BINARY_KEY_SIZE, PipelineBinaryKey};

const GUARD: [u8; 64] = [0xA5; 64];

/// A key that has passed every check. The bytes past its size are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DriverKey {
    pub size: u32,
    pub bytes: [u8; MAX_PIPELINE_BINARY_KEY_SIZE],
}

impl DriverKey {
    pub fn new(bytes: &[u8]) -> Option<Self> {
        let mut key = Self { size: bytes.len() as u32, bytes: [0; _] };
        key.bytes.get_mut(..bytes.len())?.copy_from_slice(bytes);
        (key.size > 0).then_some(key)
    }
}

#[repr(C, align(64))]
struct Scratch {
    key: PipelineBinaryKey,
    guard: [u8; 64],
}

/// Lets `ask` fill in a key, and says what is wrong with the answer if anything is.
pub fn checked_key(ask: impl FnOnce(*mut PipelineBinaryKey) -> vk::Result) -> Result<DriverKey, String> {
    let mut scratch = Scratch { key: PipelineBinaryKey::new(0, [0; _]), guard: GUARD };
    // The pointer is to all of the scratch, so that a write to the guard is one that the compiler allows for.
    let result = ask((&raw mut scratch).cast());
    let PipelineBinaryKey { s_type, p_next, key_size, key } = scratch.key;
    if result != vk::Result::SUCCESS {
        Err(format!("it returned {result:?}"))
    } else if scratch.guard != GUARD {
        Err("it wrote past the key".into())
    } else if s_type != PipelineBinaryKey::TYPE {
        Err("it changed the key's sType".into())
    } else if !p_next.is_null() {
        Err("it changed the key's pNext".into())
    } else {
        key.get(..key_size as usize).and_then(DriverKey::new).ok_or_else(|| format!("its key has {key_size} bytes"))
    }
}

/// Calls `vkGetPipelineKeyKHR`, which some NVIDIA drivers leave with a callee-saved register changed.
///
/// # Safety
/// As for the function itself.
#[cfg(target_arch = "x86_64")]
pub unsafe fn call_saving_registers(
    function: khr::GetPipelineKey,
    device: vk::Device,
    info: *const khr::PipelineCreateInfo,
    key: *mut PipelineBinaryKey,
) -> vk::Result {
    let device = vk::Handle::as_raw(device);
    let result: i32;
    macro_rules! call {
        ($first:tt, $second:tt, $third:tt) => {
            // RBX and RBP cannot be declared, so they are saved here. The 32 bytes are the callee's on Windows.
            std::arch::asm!(
                "push rbx", "push rbp", "sub rsp, 32", "call r11", "add rsp, 32", "pop rbp", "pop rbx",
                in("r11") function, in($first) device, in($second) info, in($third) key, lateout("eax") result,
                out("r12") _, out("r13") _, out("r14") _, out("r15") _,
                clobber_abi("sysv64"),
            )
        };
    }
    // SAFETY: the arguments are where the system's convention wants them, the stack stays aligned to 16, and every
    // register but RSP is saved or declared as lost.
    unsafe {
        #[cfg(windows)]
        call!("rcx", "rdx", "r8");
        #[cfg(not(windows))]
        call!("rdi", "rsi", "rdx");
    }
    vk::Result::from_raw(result)
}

/// Calls `vkGetPipelineKeyKHR`. No driver is known to misuse registers here.
///
/// # Safety
/// As for the function itself.
#[cfg(not(target_arch = "x86_64"))]
pub unsafe fn call_saving_registers(
    function: khr::GetPipelineKey,
    device: vk::Device,
    info: *const khr::PipelineCreateInfo,
    key: *mut PipelineBinaryKey,
) -> vk::Result {
    // SAFETY: the caller's promise.
    unsafe { function(device, info, key) }
}

#[cfg(all(test, target_arch = "x86_64", unix))]
mod tests {
    use super::*;

    /// Holds a known value in every callee-saved register across a call, and gives their sum afterwards.
    fn sum_after(function: extern "C" fn()) -> u64 {
        let sum: u64;
        // SAFETY: RBX and RBP are saved here, the others are declared, and two pushes keep the stack aligned.
        unsafe {
            std::arch::asm!(
                "push rbx", "push rbp", "mov ebx, 1", "mov ebp, 2",
                "call rax",
                "lea rax, [rbx + rbp]", "add rax, r12", "add rax, r13", "add rax, r14", "add rax, r15",
                "pop rbp", "pop rbx",
                inout("rax") function as usize => sum,
                inout("r12") 4u64 => _, inout("r13") 8u64 => _, inout("r14") 16u64 => _, inout("r15") 32u64 => _,
                clobber_abi("C"),
            );
        }
        sum
    }

    #[unsafe(naked)]
    extern "system" fn clobber(
        _: vk::Device,
        _: *const khr::PipelineCreateInfo,
        _: *mut PipelineBinaryKey,
    ) -> vk::Result {
        std::arch::naked_asm!(
            "xor ebx, ebx",
            "xor ebp, ebp",
            "xor r12d, r12d",
            "xor r13d, r13d",
            "xor r14d, r14d",
            "xor r15d, r15d",
            "mov eax, 5",
            "ret",
        )
    }

    #[test]
    fn no_register_that_a_driver_changes_reaches_the_caller() {
        #[unsafe(naked)]
        extern "C" fn unguarded() {
            std::arch::naked_asm!("jmp {}", sym clobber)
        }
        extern "C" fn guarded() {
            // SAFETY: `clobber` reads none of its arguments.
            let result =
                unsafe { call_saving_registers(clobber, vk::Device::null(), std::ptr::null(), std::ptr::null_mut()) };
            assert_eq!(result, vk::Result::INCOMPLETE);
        }
        assert_eq!((sum_after(unguarded), sum_after(guarded)), (0, 63));
    }
}
