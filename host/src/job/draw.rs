//! The fixed-function side of a draw, which is an emulator's business and no shader's.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use hotshade_plugin_api::compile::{BufferFormat, ColorTarget, NumberKind};

use crate::rest::Rest;

/// The most colour targets that a draw has.
pub const MAX_TARGETS: usize = 8;
/// The most pixels along either side of a target.
pub const MAX_SIDE: u32 = 1 << 14;

/// A list of triangles, drawn without blending or culling. `docs/jobs.md` has the rules.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DrawCall {
    /// Three for each triangle.
    pub vertices: u32,
    /// How often the list is drawn.
    pub instances: u32,
    /// Where the vertex ids are. Without it they count from 0.
    pub indices: Option<Indices>,
    /// Of every target, and of the viewport.
    pub width: u32,
    /// Likewise.
    pub height: u32,
    /// Entry n receives `mrt`n.
    pub targets: Vec<DrawTarget>,
    /// The guest address of 32-bit floats. A pixel passes if its depth is less, and then writes it.
    pub depth: Option<u64>,
    #[doc(hidden)]
    pub _rest: Rest,
}

/// Vertex ids in guest memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Indices {
    /// 16 bits each, at this address.
    U16(u64),
    /// 32 bits each.
    U32(u64),
}

/// A picture in guest memory, with unpadded rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DrawTarget {
    /// Of the top left pixel.
    pub address: u64,
    /// What a pixel holds.
    pub format: TargetFormat,
}

/// A colour target's format. It parses from its name in a job, such as `rgba8` or `rg16f`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TargetFormat(u32);

impl Indices {
    /// The guest address of the first.
    #[doc(hidden)]
    pub fn address(self) -> u64 {
        let (Self::U16(address) | Self::U32(address)) = self;
        address
    }

    /// The size of one.
    #[doc(hidden)]
    pub fn bytes(self) -> u64 {
        if matches!(self, Self::U16(_)) { 2 } else { 4 }
    }
}

impl DrawCall {
    /// The guest memory that holds the indices.
    #[doc(hidden)]
    pub fn index_range(&self) -> Option<Range<u64>> {
        self.indices.map(|it| it.address()..it.address().saturating_add(it.bytes() * u64::from(self.vertices)))
    }

    /// The guest memory that it may write: each colour target, and then the depth.
    #[doc(hidden)]
    pub fn target_ranges(&self) -> impl Iterator<Item = Range<u64>> + '_ {
        let colors = self.targets.iter().map(|target| (target.address, target.format.layout().bytes()));
        let pixels = u64::from(self.width) * u64::from(self.height);
        let range =
            move |(address, bytes): (u64, u32)| address..address.saturating_add(pixels.saturating_mul(bytes.into()));
        colors.chain(self.depth.map(|address| (address, 4))).map(range)
    }

    /// Finds what no executor can draw. On failure it gives the field, by its name in a job, and the cause.
    pub(crate) fn check(&self, memory: &super::Memory) -> Result<(), (String, String)> {
        for (field, side) in [("width", self.width), ("height", self.height)] {
            if !(1..=MAX_SIDE).contains(&side) {
                return Err((field.into(), format!("{side} is not from 1 to {MAX_SIDE}")));
            }
        }
        if self.targets.len() > MAX_TARGETS {
            return Err(("targets".into(), format!("{} entries, and the limit is {MAX_TARGETS}", self.targets.len())));
        }
        if let Some(indices) = self.indices.filter(|it| !it.address().is_multiple_of(it.bytes())) {
            let cause = format!("{:#x} is not a multiple of {}", indices.address(), indices.bytes());
            return Err(("indices.address".into(), cause));
        }
        let missing = |range: Range<u64>| memory.get(range.start, range.end - range.start).err();
        if let Some(cause) = self.index_range().and_then(missing) {
            return Err(("indices".into(), cause.to_string()));
        }
        let field = |index| if index < self.targets.len() { format!("targets[{index}]") } else { "depth".into() };
        for (index, range) in self.target_ranges().enumerate() {
            let overlaps = |other: Range<u64>| other.start < range.end && range.start < other.end;
            if let Some(other) = self.target_ranges().take(index).position(overlaps) {
                return Err((field(index), format!("overlaps {}", field(other))));
            }
            if let Some(cause) = missing(range) {
                return Err((field(index), cause.to_string()));
            }
        }
        Ok(())
    }
}

const CHANNELS: [(&str, usize); 3] = [("r", 1), ("rg", 2), ("rgba", 4)];
const KINDS: [(&str, NumberKind); 5] = [
    ("", NumberKind::Unorm),
    ("s", NumberKind::Snorm),
    ("f", NumberKind::Float),
    ("ui", NumberKind::Uint),
    ("i", NumberKind::Sint),
];

impl TargetFormat {
    /// One 32-bit float, as depth has.
    #[doc(hidden)]
    pub const R32F: Self = Self(22);

    /// Every format that has a name.
    #[doc(hidden)]
    pub fn all() -> impl Iterator<Item = Self> {
        (1..).map_while(|number| BufferFormat::new(number).map(|_| Self(number))).filter(|it| it.name().is_some())
    }

    /// Its number among the gfx10 formats.
    #[doc(hidden)]
    pub fn number(self) -> u32 {
        self.0
    }

    /// Its channels.
    #[doc(hidden)]
    pub fn layout(self) -> BufferFormat {
        BufferFormat::new(self.0).expect("only the numbers of formats are kept")
    }

    /// What a pixel stage is specialised on for it.
    #[doc(hidden)]
    pub fn kind(self) -> ColorTarget {
        match self.layout().kind {
            NumberKind::Uint => ColorTarget::UINT,
            NumberKind::Sint => ColorTarget::SINT,
            _ => ColorTarget::FLOAT,
        }
    }

    fn name(self) -> Option<(&'static str, u8, &'static str)> {
        let BufferFormat { widths, kind } = self.layout();
        let (channels, _) = CHANNELS.into_iter().find(|(_, count)| *count == widths.len())?;
        let (suffix, _) = KINDS.into_iter().find(|(_, known)| *known == kind)?;
        widths.iter().all(|width| *width == widths[0]).then_some((channels, widths[0], suffix))
    }
}

impl fmt::Display for TargetFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name().map_or(Ok(()), |(channels, bits, suffix)| write!(f, "{channels}{bits}{suffix}"))
    }
}

impl FromStr for TargetFormat {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::all()
            .find(|format| format.to_string().eq_ignore_ascii_case(name.trim()))
            .ok_or("expected r, rg or rgba, then one of 8, 8s, 8ui, 8i, 16, 16s, 16f, 16ui, 16i, 32f, 32ui and 32i")
    }
}
