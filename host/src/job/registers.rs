//! The AMD names of gfx10 registers. A register's id is its byte address.

use hotshade_plugin_api::compile::register;

use super::Stage;

/// Registers that stand alone: every compute register, and the graphics ones that a shader can depend on.
#[rustfmt::skip]
const SINGLE: &[(&str, u32)] = &[
    ("SH_MEM_BASES", 0x8C28), ("SH_MEM_CONFIG", 0x8C34),

    ("COMPUTE_DISPATCH_INITIATOR", 0xB800),
    ("COMPUTE_DIM_X", 0xB804), ("COMPUTE_DIM_Y", 0xB808), ("COMPUTE_DIM_Z", 0xB80C),
    ("COMPUTE_START_X", 0xB810), ("COMPUTE_START_Y", 0xB814), ("COMPUTE_START_Z", 0xB818),
    ("COMPUTE_NUM_THREAD_X", 0xB81C), ("COMPUTE_NUM_THREAD_Y", 0xB820), ("COMPUTE_NUM_THREAD_Z", 0xB824),
    ("COMPUTE_PIPELINESTAT_ENABLE", 0xB828), ("COMPUTE_PERFCOUNT_ENABLE", 0xB82C),
    ("COMPUTE_PGM_LO", 0xB830), ("COMPUTE_PGM_HI", 0xB834),
    ("COMPUTE_DISPATCH_PKT_ADDR_LO", 0xB838), ("COMPUTE_DISPATCH_PKT_ADDR_HI", 0xB83C),
    ("COMPUTE_DISPATCH_SCRATCH_BASE_LO", 0xB840), ("COMPUTE_DISPATCH_SCRATCH_BASE_HI", 0xB844),
    ("COMPUTE_PGM_RSRC1", 0xB848), ("COMPUTE_PGM_RSRC2", 0xB84C), ("COMPUTE_PGM_RSRC3", 0xB8A0),
    ("COMPUTE_VMID", 0xB850), ("COMPUTE_RESOURCE_LIMITS", 0xB854), ("COMPUTE_TMPRING_SIZE", 0xB860),
    ("COMPUTE_STATIC_THREAD_MGMT_SE0", 0xB858), ("COMPUTE_STATIC_THREAD_MGMT_SE1", 0xB85C),
    ("COMPUTE_STATIC_THREAD_MGMT_SE2", 0xB864), ("COMPUTE_STATIC_THREAD_MGMT_SE3", 0xB868),
    ("COMPUTE_DESTINATION_EN_SE0", 0xB858), ("COMPUTE_DESTINATION_EN_SE1", 0xB85C),
    ("COMPUTE_DESTINATION_EN_SE2", 0xB864), ("COMPUTE_DESTINATION_EN_SE3", 0xB868),
    ("COMPUTE_RESTART_X", 0xB86C), ("COMPUTE_RESTART_Y", 0xB870), ("COMPUTE_RESTART_Z", 0xB874),
    ("COMPUTE_THREAD_TRACE_ENABLE", 0xB878), ("COMPUTE_MISC_RESERVED", 0xB87C),
    ("COMPUTE_DISPATCH_ID", 0xB880), ("COMPUTE_THREADGROUP_ID", 0xB884), ("COMPUTE_REQ_CTRL", 0xB888),
    ("COMPUTE_DDID_INDEX", 0xB8A4), ("COMPUTE_SHADER_CHKSUM", 0xB8A8),
    ("COMPUTE_RELAUNCH", 0xB8AC), ("COMPUTE_RELAUNCH2", 0xB8B8),
    ("COMPUTE_WAVE_RESTORE_ADDR_LO", 0xB8B0), ("COMPUTE_WAVE_RESTORE_ADDR_HI", 0xB8B4),
    ("COMPUTE_DISPATCH_TUNNEL", 0xB9F4), ("COMPUTE_DISPATCH_END", 0xB9F8), ("COMPUTE_NOWHERE", 0xB9FC),

    ("SPI_SHADER_PGM_LO_PS", 0xB020), ("SPI_SHADER_PGM_HI_PS", 0xB024),
    ("SPI_SHADER_PGM_RSRC1_PS", 0xB028), ("SPI_SHADER_PGM_RSRC2_PS", 0xB02C),
    ("SPI_SHADER_PGM_RSRC3_PS", 0xB01C), ("SPI_SHADER_PGM_RSRC4_PS", 0xB004),
    ("SPI_SHADER_PGM_LO_VS", 0xB120), ("SPI_SHADER_PGM_HI_VS", 0xB124),
    ("SPI_SHADER_PGM_RSRC1_VS", 0xB128), ("SPI_SHADER_PGM_RSRC2_VS", 0xB12C),
    ("SPI_SHADER_PGM_RSRC3_VS", 0xB118), ("SPI_SHADER_PGM_RSRC4_VS", 0xB104),
    ("SPI_SHADER_PGM_LO_GS", 0xB220), ("SPI_SHADER_PGM_HI_GS", 0xB224),
    ("SPI_SHADER_PGM_RSRC1_GS", 0xB228), ("SPI_SHADER_PGM_RSRC2_GS", 0xB22C),
    ("SPI_SHADER_PGM_RSRC3_GS", 0xB21C), ("SPI_SHADER_PGM_RSRC4_GS", 0xB204),
    ("SPI_SHADER_USER_DATA_ADDR_LO_GS", 0xB208), ("SPI_SHADER_USER_DATA_ADDR_HI_GS", 0xB20C),
    ("SPI_SHADER_PGM_LO_ES", 0xB320), ("SPI_SHADER_PGM_HI_ES", 0xB324),

    ("CB_TARGET_MASK", 0x28238), ("CB_SHADER_MASK", 0x2823C), ("SPI_VS_OUT_CONFIG", 0x286C4),
    ("SPI_PS_INPUT_ENA", 0x286CC), ("SPI_PS_INPUT_ADDR", 0x286D0), ("SPI_INTERP_CONTROL_0", 0x286D4),
    ("SPI_PS_IN_CONTROL", 0x286D8), ("SPI_BARYC_CNTL", 0x286E0), ("SPI_TMPRING_SIZE", 0x286E8),
    ("SPI_SHADER_IDX_FORMAT", 0x28708), ("SPI_SHADER_POS_FORMAT", 0x2870C),
    ("SPI_SHADER_Z_FORMAT", 0x28710), ("SPI_SHADER_COL_FORMAT", 0x28714),
    ("GE_MAX_OUTPUT_PER_SUBGROUP", 0x287FC), ("DB_SHADER_CONTROL", 0x2880C), ("PA_CL_VS_OUT_CNTL", 0x2881C),
    ("VGT_GS_MODE", 0x28A40), ("VGT_GS_ONCHIP_CNTL", 0x28A44), ("VGT_GS_OUT_PRIM_TYPE", 0x28A6C),
    ("VGT_PRIMITIVEID_EN", 0x28A84), ("VGT_ESGS_RING_ITEMSIZE", 0x28AAC), ("VGT_GS_MAX_VERT_OUT", 0x28B38),
    ("GE_NGG_SUBGRP_CNTL", 0x28B4C), ("VGT_SHADER_STAGES_EN", 0x28B54),
    ("PA_SC_AA_CONFIG", 0x28BE0), ("PA_SC_MODE_CNTL_1", 0x28A4C), ("DB_EQAA", 0x28804), ("PA_CL_CLIP_CNTL", 0x28810),
    ("PA_SU_SC_MODE_CNTL", 0x28814), ("PA_CL_VTE_CNTL", 0x28818), ("CB_COLOR_CONTROL", 0x28808),
    ("VGT_STRMOUT_CONFIG", 0x28B94), ("VGT_PRIMITIVE_TYPE", 0x30908), ("GE_CNTL", 0x3096C),
];

/// Numbered registers: the name before the number, the first one's id, and how many there are.
const NUMBERED: &[(&str, u32, u32)] = &[
    ("COMPUTE_USER_DATA_", 0xB900, 16),
    ("COMPUTE_USER_ACCUM_", 0xB890, 4),
    ("SPI_SHADER_USER_DATA_PS_", 0xB030, 32),
    ("SPI_SHADER_USER_DATA_VS_", 0xB130, 32),
    ("SPI_SHADER_USER_DATA_GS_", 0xB230, 32),
    ("SPI_PS_INPUT_CNTL_", 0x28644, 32),
];

/// Blocks of the GPU that the tables cover only in part.
const OTHER_BLOCKS: &[&str] = &[
    "CB_", "CP_", "DB_", "GB_", "GDS_", "GE_", "GL1", "GL2", "GRBM_", "IA_", "PA_", "RLC_", "SPI_", "SQ_", "SQC_",
    "SX_", "TA_", "TCP_", "TD_", "VGT_", "WD_",
];

/// The id of the register with this name, in any letter case.
pub fn register_id(name: &str) -> Option<u32> {
    let name = name.to_ascii_uppercase();
    let single = SINGLE.iter().find(|(known, _)| *known == name).map(|&(_, id)| id);
    single.or_else(|| {
        NUMBERED.iter().find_map(|&(prefix, first, count)| {
            let index: u32 = name.strip_prefix(prefix)?.parse().ok()?;
            (index < count).then(|| first + 4 * index)
        })
    })
}

/// The ids of a stage's user data registers. `value` gives a register's value by its id.
pub(super) fn user_data(stage: Stage, value: impl Fn(u32) -> u32) -> impl Iterator<Item = u32> {
    const PRIMGEN_EN: u32 = 1 << 13;
    let is_ngg = stage == Stage::Vertex && value(register::VGT_SHADER_STAGES_EN) & PRIMGEN_EN != 0;
    let address = [register::SPI_SHADER_USER_DATA_ADDR_LO_GS, register::SPI_SHADER_USER_DATA_ADDR_HI_GS];
    let prefix = match stage {
        Stage::Compute => "COMPUTE_USER_DATA_",
        Stage::Vertex if is_ngg => "SPI_SHADER_USER_DATA_GS_",
        Stage::Vertex => "SPI_SHADER_USER_DATA_VS_",
        Stage::Pixel => "SPI_SHADER_USER_DATA_PS_",
    };
    let row = NUMBERED.iter().filter(move |(name, ..)| *name == prefix);
    row.flat_map(|&(_, first, count)| (first..first + 4 * count).step_by(4))
        .chain(address.into_iter().filter(move |_| is_ngg))
}

/// The name of a register, if it has one here.
pub(super) fn register_name(id: u32) -> Option<String> {
    let single = SINGLE.iter().find(|(_, known)| *known == id).map(|(name, _)| (*name).to_owned());
    single.or_else(|| {
        NUMBERED.iter().find_map(|&(prefix, first, count)| {
            (0..count).find(|index| first + 4 * index == id).map(|index| format!("{prefix}{index}"))
        })
    })
}

/// Whether a name that has no id here may still be a real register, rather than a mistake.
pub(super) fn is_in_other_block(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    OTHER_BLOCKS.iter().any(|block| name.starts_with(block))
}
