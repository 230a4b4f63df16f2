//! The targets of a draw as pictures: to save as PNG files, and to compare.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use hotshade::job::{DrawCall, Memory, TargetFormat};
use hotshade_plugin_api::compile::NumberKind;
use hotshade_plugin_api::ir::{Op, Type, evaluate};

/// Unpadded rows of pixels in guest memory.
pub struct Picture {
    /// Its file's name, without the extension.
    pub name: String,
    pub range: Range<u64>,
    pub format: TargetFormat,
    pub size: [u32; 2],
}

/// Each colour target, and then the depth.
pub fn of_draw(call: &DrawCall) -> Vec<Picture> {
    let colors = call.targets.iter().enumerate().map(|(index, target)| (format!("target{index}"), target.format));
    let all = colors.chain([("depth".to_owned(), TargetFormat::R32F)]).zip(call.target_ranges());
    all.map(|((name, format), range)| Picture { name, range, format, size: [call.width, call.height] }).collect()
}

impl Picture {
    /// The first channel at which two of its contents differ. With a tolerance, that is by more than this share of the
    /// channel's size or of 1, and one step of the format, which a device may round another way.
    pub fn difference(&self, expected: &[u8], found: &[u8], tolerance: f64) -> Option<String> {
        let layout = self.format.layout();
        let (bits, kind, channels) = (layout.widths[0], layout.kind, layout.widths.len());
        let step = match kind {
            NumberKind::Float if bits == 16 => 1.0 / 1024.0,
            NumberKind::Float => 0.0,
            _ => number(&[1, 0][..usize::from(bits / 8).min(2)], kind),
        };
        let is_close =
            |a: f64, b: f64| (a - b).abs() <= (tolerance + step) * a.abs().max(1.0) || a.is_nan() && b.is_nan();
        let pairs = expected.chunks(usize::from(bits / 8)).zip(found.chunks(usize::from(bits / 8))).enumerate();
        let mut numbers =
            pairs.filter(|(_, (a, b))| a != b).map(|(index, (a, b))| (index, number(a, kind), number(b, kind)));
        let (index, expected, found) =
            numbers.find(|&(_, a, b)| tolerance == 0.0 || kind.is_integer() || !is_close(a, b))?;
        let (pixel, channel, width) =
            (index / channels, ["red", "green", "blue", "alpha"][index % channels], self.size[0] as usize);
        Some(format!(
            "the {channel} of {} at ({}, {}) is {found}, not {expected}",
            self.name,
            pixel % width,
            pixel / width
        ))
    }

    /// Saves it in a folder, under its own name.
    pub fn save(&self, memory: &Memory, folder: &Path) -> Result<PathBuf> {
        let file = folder.join(format!("{}.png", self.name));
        fs::create_dir_all(folder).with_context(|| format!("{}: cannot make the folder", folder.display()))?;
        self.save_as(memory, &file).map(|()| file)
    }

    /// Shows red, green and blue from 0 to 1, and integers from 0 to the greatest. A lone channel is grey. Alpha is left
    /// out, since targets hold all sorts of things in it.
    pub fn save_as(&self, memory: &Memory, file: &Path) -> Result<()> {
        let layout = self.format.layout();
        let bytes = memory.get(self.range.start, self.range.end - self.range.start)?;
        let numbers = || bytes.chunks(usize::from(layout.widths[0] / 8)).map(|bytes| number(bytes, layout.kind));
        let channels = layout.widths.len();
        let shown = || numbers().enumerate().filter(|(index, _)| index % channels < 3).map(|(_, number)| number);
        let white = if layout.kind.is_integer() { shown().fold(1.0, f64::max) } else { 1.0 };
        let levels: Vec<u8> = shown().map(|number| (number / white * 255.0).round() as u8).collect();
        let (color, levels) = match channels {
            1 => (png::ColorType::Grayscale, levels),
            2 => (png::ColorType::Rgb, levels.chunks(2).flat_map(|pair| [pair[0], pair[1], 0]).collect()),
            _ => (png::ColorType::Rgb, levels),
        };

        let mut encoded = Vec::new();
        let mut encoder = png::Encoder::new(&mut encoded, self.size[0], self.size[1]);
        encoder.set_color(color);
        encoder.write_header()?.write_image_data(&levels)?;
        fs::write(file, encoded).with_context(|| format!("{}: cannot write", file.display()))
    }
}

/// What one channel's bytes stand for.
fn number(bytes: &[u8], kind: NumberKind) -> f64 {
    let (bits, width) = (bytes.iter().rev().fold(0, |bits, byte| bits << 8 | u32::from(*byte)), 8 * bytes.len());
    let signed = f64::from((bits << (32 - width)).cast_signed() >> (32 - width));
    let most = f64::from(u32::MAX >> (32 - width));
    match kind {
        NumberKind::Unorm => f64::from(bits) / most,
        NumberKind::Snorm => (signed / ((most - 1.0) / 2.0)).max(-1.0),
        NumberKind::Float if width == 16 => {
            f32::from_bits(evaluate(Op::F16_TO_F32, Type::B32, 0, &[bits.into()]).unwrap_or(0) as u32).into()
        }
        NumberKind::Float => f32::from_bits(bits).into(),
        NumberKind::Sint | NumberKind::Sscaled => signed,
        NumberKind::Uint | NumberKind::Uscaled => bits.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tolerance_allows_one_step_of_a_norm_and_none_of_an_integer() {
        let differs = |format: &str, last, tolerance| {
            let picture =
                Picture { name: "target1".into(), range: 0..8, format: format.parse().unwrap(), size: [2, 2] };
            picture.difference(&[51; 8], &[51, 51, 51, 51, 51, 51, 51, last], tolerance)
        };
        assert_eq!([differs("rg8", 51, 0.0), differs("rg8", 52, 0.001), differs("r16f", 51, 0.0)], [None, None, None]);
        assert_eq!(differs("rg8", 102, 0.001).unwrap(), "the green of target1 at (1, 1) is 0.4, not 0.2");
        assert!(differs("rg8", 52, 0.0).is_some() && differs("rg8ui", 52, 0.5).is_some());
    }
}
