//! Compression of cold entries. Each is compressed alone, with no dictionary, so damage stays within one.

mod shape;
mod spirv;

use zstd::zstd_safe::{self, CCtx, CParameter};

/// Higher levels gain a few percent on transformed SPIR-V, at several times the cost.
const LEVEL: i32 = 6;

/// How the entries of a kind are compressed once they have gone cold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Codec {
    /// Not at all, for bytes that are compressed already or are always mapped.
    None = 0,
    /// With `zstd`.
    #[default]
    Zstd = 1,
    /// With a transform made for SPIR-V, and then `zstd`. Modules may lie anywhere in an entry, among other bytes.
    Spirv = 2,
}

impl Codec {
    pub(crate) fn from_byte(byte: u8) -> Option<Codec> {
        [Codec::None, Codec::Zstd, Codec::Spirv].get(usize::from(byte)).copied()
    }
}

/// How one entry is stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Encoding {
    #[default]
    Plain = 0,
    Zstd = 1,
    Spirv = 2,
    /// Plain, and not worth another try.
    Incompressible = 3,
}

impl Encoding {
    pub fn from_byte(byte: u8) -> Option<Encoding> {
        [Encoding::Plain, Encoding::Zstd, Encoding::Spirv, Encoding::Incompressible].get(usize::from(byte)).copied()
    }

    pub fn is_compressed(self) -> bool {
        matches!(self, Encoding::Zstd | Encoding::Spirv)
    }
}

/// Keeps `zstd`'s tables from one entry to the next.
#[derive(Default)]
pub(crate) struct Compressor(Option<CCtx<'static>>);

impl Compressor {
    /// The stored form of `plain`. It is decoded again before it is trusted, since the original is about to be deleted.
    pub fn encode(&mut self, codec: Codec, plain: Vec<u8>) -> (Encoding, Vec<u8>) {
        let transformed = if codec == Codec::Spirv { spirv::split(&plain) } else { None };
        let (encoding, packed) = match transformed {
            Some(streams) => (Encoding::Spirv, self.compress(&streams)),
            None => (Encoding::Zstd, self.compress(std::slice::from_ref(&plain))),
        };
        let is_worth_it = |packed: &Vec<u8>| packed.len() < plain.len() - plain.len() / 16;
        let comes_back = |packed: &Vec<u8>| decode(encoding, packed.clone(), plain.len()).as_ref() == Some(&plain);
        match packed.filter(is_worth_it).filter(comes_back) {
            Some(packed) => (encoding, packed),
            None => (Encoding::Incompressible, plain),
        }
    }

    /// One frame that holds the streams one after another, each in blocks with statistics of their own.
    fn compress(&mut self, streams: &[Vec<u8>]) -> Option<Vec<u8>> {
        if self.0.is_none() {
            self.0 = CCtx::try_create();
        }
        let (context, len) = (self.0.as_mut()?, streams.iter().map(Vec::len).sum());
        context.reset(zstd_safe::ResetDirective::SessionOnly).ok()?;
        context.set_parameter(CParameter::CompressionLevel(LEVEL)).ok()?;
        context.set_pledged_src_size(Some(len as u64)).ok()?;
        let mut packed = Vec::with_capacity(zstd_safe::compress_bound(len) + 16 * streams.len());
        let mut output = zstd_safe::OutBuffer::around(&mut packed);
        for (number, stream) in streams.iter().enumerate() {
            use zstd_safe::zstd_sys::ZSTD_EndDirective::{ZSTD_e_end, ZSTD_e_flush};
            let directive = if number + 1 == streams.len() { ZSTD_e_end } else { ZSTD_e_flush };
            let left = context.compress_stream2(&mut output, &mut zstd_safe::InBuffer::around(stream), directive);
            left.ok().filter(|&left| left == 0)?;
        }
        Some(packed)
    }
}

/// The entry of `len` bytes that `stored` stands for, or `None` if it does not.
pub(crate) fn decode(encoding: Encoding, stored: Vec<u8>, len: usize) -> Option<Vec<u8>> {
    let plain = match encoding {
        Encoding::Plain | Encoding::Incompressible => stored,
        Encoding::Zstd => decompress(&stored, len)?,
        Encoding::Spirv => spirv::join(&decompress(&stored, len.saturating_mul(2).saturating_add(256))?, len)?,
    };
    (plain.len() == len).then_some(plain)
}

fn decompress(frame: &[u8], limit: usize) -> Option<Vec<u8>> {
    let len = zstd_safe::get_frame_content_size(frame).ok()??;
    let mut plain = Vec::new();
    plain.try_reserve_exact(usize::try_from(len).ok().filter(|&len| len <= limit)?).ok()?;
    zstd_safe::DCtx::try_create()?.decompress(&mut plain, frame).ok()?;
    Some(plain)
}
