//! Readies an existing trace for one more session, whatever state a crash left its end in.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use zstd::zstd_safe::find_frame_compressed_size;

use super::{FORMAT, is_zstd};

const PIECE: u64 = 1 << 20;
/// The most text that a cut frame of ours can hold, by a wide margin.
const MAX_SALVAGE: u64 = 64 << 20;

/// What is known of a trace that is not empty.
pub(super) struct Resumed {
    pub is_compressed: bool,
    /// To be written before the new session.
    pub opening: Vec<u8>,
}

pub(super) fn resume(path: &Path) -> io::Result<Resumed> {
    let mut file = File::options().read(true).write(true).open(path)?;
    let mut head = Vec::new();
    (&file).take(4).read_to_end(&mut head)?;
    let is_compressed = is_zstd(&head);
    file.rewind()?;
    let source: Box<dyn Read> = if is_compressed { Box::new(zstd::Decoder::new(&file)?) } else { Box::new(&file) };
    // What could be read before an error is enough to tell.
    let _ = source.take(4096).read_to_end(&mut head);
    if !String::from_utf8_lossy(&head).to_ascii_lowercase().contains(FORMAT) {
        return Err(io::Error::other("it exists and is no trace, so no session can be added to it"));
    }
    if is_compressed {
        let mut opening = take_off_cut_frame(&mut file)?;
        opening.extend(opening.last().filter(|&&last| last != b'\n').map(|_| b'\n'));
        return Ok(Resumed { is_compressed, opening });
    }
    let mut last = [0];
    file.seek(SeekFrom::End(-1)).and_then(|_| file.read_exact(&mut last))?;
    Ok(Resumed { is_compressed, opening: if last == *b"\n" { Vec::new() } else { b"\n".into() } })
}

/// Nothing can be decoded past a frame that does not end. Returns as much of its text as there is.
fn take_off_cut_frame(file: &mut File) -> io::Result<Vec<u8>> {
    file.rewind()?;
    let (mut whole_frames, mut rest) = (0, Vec::new());
    // Doubling keeps the work linear where one frame is the whole file.
    while (&*file).take(PIECE.max(rest.len() as u64)).read_to_end(&mut rest)? > 0 {
        let mut used = 0;
        while let Ok(length) = find_frame_compressed_size(&rest[used..]) {
            used += length;
        }
        rest.drain(..used);
        whole_frames += used as u64;
    }
    if rest.is_empty() {
        return Ok(rest);
    }
    // After a loss of power, a file may end in zeros.
    rest.truncate(rest.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
    let mut text = Vec::new();
    match zstd::Decoder::new(&rest[..])?.take(MAX_SALVAGE).read_to_end(&mut text) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {}
        Ok(0) => {}
        _ => return Err(io::Error::other(format!("it is damaged at byte {whole_frames}, so no session can be added"))),
    }
    file.set_len(whole_frames)?;
    Ok(text)
}
