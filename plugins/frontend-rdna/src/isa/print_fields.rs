//! The symbolic names of packed fields: wait counters, messages, lane patterns, formats and export targets.

use std::fmt::{self, Display, Formatter, Write};

use super::Dpp;
use super::decode::bits;
use super::print::Line;

pub fn list(out: &mut Formatter<'_>, items: impl Iterator<Item = impl Display>) -> fmt::Result {
    for (index, item) in items.enumerate() {
        write!(out, "{}{item}", if index == 0 { '[' } else { ',' })?;
    }
    out.write_char(']')
}

pub fn hardware_register(line: &mut Line, (register, first, width): (u32, u32, u32)) -> fmt::Result {
    let name = match register {
        1 => "MODE",
        2 => "STATUS",
        3 => "TRAPSTS",
        5 => "GPR_ALLOC",
        6 => "LDS_ALLOC",
        7 => "IB_STS",
        15 => "SH_MEM_BASES",
        20 => "FLAT_SCR_LO",
        21 => "FLAT_SCR_HI",
        23 => "HW_ID1",
        24 => "HW_ID2",
        _ => "",
    };
    match name {
        "" => line.operand(format_args!("hwreg({register}"))?,
        _ => line.operand(format_args!("hwreg(HW_REG_{name}"))?,
    }
    if (first, width) == (0, 32) { line.out.write_char(')') } else { write!(line.out, ", {first}, {width})") }
}

pub fn counters(line: &mut Line, field: u32) -> fmt::Result {
    let counters = [
        ("vmcnt", bits(field, 0, 4) | bits(field, 14, 2) << 4, 63),
        ("expcnt", bits(field, 4, 3), 7),
        ("lgkmcnt", bits(field, 8, 6), 63),
    ];
    let waits_for_nothing = counters.iter().all(|(_, count, most)| count == most);
    for (name, count, most) in counters {
        line.flag(count != most || waits_for_nothing, format_args!("{name}({count})"))?;
    }
    Ok(())
}

pub fn message(line: &mut Line, field: u32) -> fmt::Result {
    let operation = ["NOP", "CUT", "EMIT", "EMIT_CUT"][bits(field, 4, 2) as usize];
    match (field & !0x330, field) {
        (_, 1) => line.operand("sendmsg(MSG_INTERRUPT)"),
        (_, 3) => line.operand("sendmsg(MSG_GS_DONE, GS_OP_NOP)"),
        (_, 7) => line.operand("sendmsg(MSG_ORDERED_PS_DONE)"),
        (_, 9) => line.operand("sendmsg(MSG_GS_ALLOC_REQ)"),
        (2, _) if operation != "NOP" => {
            line.operand(format_args!("sendmsg(MSG_GS, GS_OP_{operation}, {})", field >> 8))
        }
        _ => line.operand(field),
    }
}

pub fn dpp(line: &mut Line, dpp: Dpp) -> fmt::Result {
    let amount = dpp.control & 15;
    match dpp.control {
        0..=0xff => {
            line.out.write_str(" quad_perm:")?;
            list(line.out, (0..4).map(|lane| bits(dpp.control, 2 * lane, 2)))
        }
        0x101..=0x10f => write!(line.out, " row_shl:{amount}"),
        0x111..=0x11f => write!(line.out, " row_shr:{amount}"),
        0x121..=0x12f => write!(line.out, " row_ror:{amount}"),
        0x140 => line.out.write_str(" row_mirror"),
        0x141 => line.out.write_str(" row_half_mirror"),
        0x150..=0x15f => write!(line.out, " row_share:{amount}"),
        0x160..=0x16f => write!(line.out, " row_xmask:{amount}"),
        other => write!(line.out, " invalid_dpp:{other:#x}"),
    }?;
    write!(line.out, " row_mask:{:#x} bank_mask:{:#x}", dpp.row_mask, dpp.bank_mask)?;
    line.flag(dpp.zero_fill, "bound_ctrl:1")?;
    line.flag(dpp.fetch_inactive, "fi:1")
}

pub fn swizzle(line: &mut Line, pattern: u32) -> fmt::Result {
    let (and, or, xor) = (bits(pattern, 0, 5), bits(pattern, 5, 5), bits(pattern, 10, 5));
    let [a, b, c, d] = [0, 2, 4, 6].map(|low| bits(pattern, low, 2));
    let group = 32 - and;
    match pattern {
        0 => Ok(()),
        0x8000..=0x80ff => write!(line.out, " offset:swizzle(QUAD_PERM,{a},{b},{c},{d})"),
        0x8100.. => write!(line.out, " offset:{pattern}"),
        _ if (and, or) == (31, 0) && xor.is_power_of_two() => write!(line.out, " offset:swizzle(SWAP,{xor})"),
        _ if (and, or) == (31, 0) && xor > 0 && (xor + 1).is_power_of_two() => {
            write!(line.out, " offset:swizzle(REVERSE,{})", xor + 1)
        }
        _ if group > 1 && group.is_power_of_two() && or < group && xor == 0 => {
            write!(line.out, " offset:swizzle(BROADCAST,{group},{or})")
        }
        _ => {
            line.out.write_str(" offset:swizzle(BITMASK_PERM,\"")?;
            for bit in (0..5).rev() {
                let (from_zero, from_one) = (bits(or ^ xor, bit, 1), bits((and | or) ^ xor, bit, 1));
                line.out.write_char([['0', 'p'], ['i', '1']][from_zero as usize][from_one as usize])?;
            }
            line.out.write_str("\")")
        }
    }
}

pub fn buffer_format(line: &mut Line, format: u32) -> fmt::Result {
    const NUMBERS: [&str; 7] = ["UNORM", "SNORM", "USCALED", "SSCALED", "UINT", "SINT", "FLOAT"];
    // Each layout's formats follow each other, in the order of `NUMBERS`.
    const LAYOUTS: [(&str, std::ops::Range<usize>); 14] = [
        ("8", 0..6),
        ("16", 0..7),
        ("8_8", 0..6),
        ("32", 4..7),
        ("16_16", 0..7),
        ("10_11_11", 0..7),
        ("11_11_10", 0..7),
        ("10_10_10_2", 0..6),
        ("2_10_10_10", 0..6),
        ("8_8_8_8", 0..6),
        ("32_32", 4..7),
        ("16_16_16_16", 0..7),
        ("32_32_32", 4..7),
        ("32_32_32_32", 4..7),
    ];
    let mut names = LAYOUTS.into_iter().flat_map(|(layout, numbers)| numbers.map(move |at| (layout, NUMBERS[at])));
    match format.checked_sub(1).and_then(|index| names.nth(index as usize)) {
        _ if format == 1 => Ok(()),
        Some((layout, number)) => write!(line.out, " format:[BUF_FMT_{layout}_{number}]"),
        None => write!(line.out, " format:{format}"),
    }
}

pub fn export_target(line: &mut Line, target: u32) -> fmt::Result {
    match target {
        0..=7 => write!(line.out, " mrt{target}"),
        8 => line.out.write_str(" mrtz"),
        9 => line.out.write_str(" null"),
        12..=16 => write!(line.out, " pos{}", target - 12),
        20 => line.out.write_str(" prim"),
        32.. => write!(line.out, " param{}", target - 32),
        _ => write!(line.out, " invalid_target_{target}"),
    }
}
