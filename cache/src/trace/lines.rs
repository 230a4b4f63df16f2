//! Splits a trace into lines, and each line into its fields. A field is typed only when a known event asks for it,
//! since unknown events may use the same names for other things.

use std::borrow::Cow;
use std::fmt;
use std::io::{self, BufRead, BufReader, Read};

use serde::Deserialize;
use serde::de::{Deserializer, Error as _, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::is_zstd;

const MAX_LINE: u64 = 1 << 20;
/// How many objects from a bad line's end are tried as the start of another process's output.
const MAX_SEAMS: usize = 16;

pub(super) type Field<'a> = Option<&'a RawValue>;

macro_rules! fields {
    ($($name:ident)*) => {
        #[derive(Default)]
        pub(super) struct Line<'a> {
            $(pub $name: Field<'a>,)*
        }

        impl<'a> Line<'a> {
            fn field(&mut self, name: &str) -> Option<&mut Field<'a>> {
                match name {
                    $(stringify!($name) => Some(&mut self.$name),)*
                    _ => None,
                }
            }
        }
    };
}

fields! {
    format t event id kind bytes build_us group needs disk_bytes load_us warm invalidated count stall_us name
    hotshade_stored hotshade_transient hotshade_more hotshade_discard hotshade_budget
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// A line is its own visitor.
impl<'a> Visitor<'a> for Line<'a> {
    type Value = Line<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON object")
    }

    /// A name in another letter case counts, unless the line has the proper one too.
    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Line<'a>, A::Error> {
        let mut miscased = Vec::new();
        while let Some((Text(name), value)) = map.next_entry::<Text<'a>, Field<'a>>()? {
            match self.field(&name) {
                Some(Some(_)) => return Err(A::Error::custom(format_args!("\"{name}\" is given twice"))),
                Some(field) => *field = value,
                None if name.contains(|it: char| it.is_ascii_uppercase()) => miscased.push((name, value)),
                None => {}
            }
        }
        for (name, value) in miscased {
            self.field(&name.to_ascii_lowercase()).into_iter().for_each(|field| *field = field.or(value));
        }
        Ok(self)
    }
}

impl<'a> Deserialize<'a> for Line<'a> {
    fn deserialize<D: Deserializer<'a>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_map(Line::default())
    }
}

pub(super) enum Fault {
    /// The line is the beginning of a JSON object.
    Cut,
    Bad(String),
}

impl<'a> Line<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Line<'a>, Fault> {
        if !bytes.starts_with(b"{") {
            return Err(Fault::Bad("expected a JSON object, in UTF-8".into()));
        }
        // A cut just after a number's sign or point reads as a bad number, until a digit follows.
        let goes_on = || serde_json::from_slice::<IgnoredAny>(&[bytes, b"0"].concat()).is_err_and(|it| it.is_eof());
        serde_json::from_slice(bytes).map_err(|error| match error.is_eof() || goes_on() {
            true => Fault::Cut,
            false => Fault::Bad(error.to_string().replace(" at line 1 column ", " at column ")),
        })
    }

    /// Whether a process that starts to write may begin with it.
    pub fn is_opening(&self) -> bool {
        match text(self.event, "event") {
            Ok(Some(event)) => event.trim().eq_ignore_ascii_case("session"),
            _ => self.format.is_some(),
        }
    }
}

/// Splits a line that one process left unfinished and the next wrote on to.
pub(super) fn split_at_seam(bytes: &[u8]) -> Option<(&[u8], Line<'_>)> {
    (1..bytes.len()).rev().filter(|&at| bytes[at] == b'{').take(MAX_SEAMS).find_map(|at| {
        let opening = Line::parse(&bytes[at..]).ok().filter(Line::is_opening)?;
        Some((trim(&bytes[..at]), opening))
    })
}

/// After a loss of power, a file may end in zeros.
fn trim(mut line: &[u8]) -> &[u8] {
    while let [rest @ .., 0 | b' ' | b'\t' | b'\r' | b'\n'] = line {
        line = rest;
    }
    line.trim_ascii_start()
}

/// A field's value, if it is there. `expected` describes `T` to the user.
pub(super) fn typed<'a, T: Deserialize<'a>>(field: Field<'a>, name: &str, expected: &str) -> Result<Option<T>, String> {
    let wrong = |raw: &RawValue| format!("\"{name}\" must be {expected}, not {:.40}", raw.get());
    field.map(|raw| serde_json::from_str(raw.get()).map_err(|_| wrong(raw))).transpose()
}

pub(super) fn text<'a>(field: Field<'a>, name: &str) -> Result<Option<Cow<'a, str>>, String> {
    Ok(typed::<Text<'a>>(field, name, "a string")?.map(|text| text.0))
}

pub(super) fn flag(field: Field<'_>, name: &str) -> Result<bool, String> {
    Ok(typed(field, name, "true or false")?.unwrap_or(false))
}

/// Times are often kept as floats, so fractions are rounded.
pub(super) fn number(field: Field<'_>, name: &str, max: u64) -> Result<Option<u64>, String> {
    let Some(raw) = field else { return Ok(None) };
    let rounded = || raw.get().parse::<f64>().ok().filter(|value| *value >= 0.0).map(|value| value.round() as u64);
    match raw.get().parse().ok().or_else(rounded).filter(|&value| value <= max) {
        None => Err(format!("\"{name}\" must be a number from 0 to {max}, not {:.40}", raw.get())),
        value => Ok(value),
    }
}

pub(super) struct Lines<'a> {
    source: Box<dyn BufRead + 'a>,
    buffer: Vec<u8>,
    /// Of the line that was read last.
    pub number: u64,
    /// The compressed stream ended within a frame.
    pub is_truncated: bool,
}

impl<'a> Lines<'a> {
    pub fn new(mut source: impl Read + 'a) -> io::Result<Lines<'a>> {
        let mut head = Vec::new();
        source.by_ref().take(4).read_to_end(&mut head)?;
        let is_compressed = is_zstd(&head);
        let whole = io::Cursor::new(head).chain(source);
        let source: Box<dyn BufRead> = match is_compressed {
            true => Box::new(BufReader::new(zstd::Decoder::new(whole)?)),
            false => Box::new(BufReader::with_capacity(64 << 10, whole)),
        };
        Ok(Lines { source, buffer: Vec::new(), number: 0, is_truncated: false })
    }

    /// The next line, trimmed, and whether a newline ended it.
    pub fn next(&mut self) -> Result<Option<(&[u8], bool)>, String> {
        if self.is_truncated {
            return Ok(None);
        }
        self.buffer.clear();
        self.number += 1;
        match self.source.by_ref().take(MAX_LINE + 1).read_until(b'\n', &mut self.buffer) {
            Ok(0) => return Ok(None),
            Ok(length) if length as u64 > MAX_LINE => return Err(format!("it is longer than {MAX_LINE} bytes")),
            Ok(_) => {}
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => self.is_truncated = true,
            Err(error) => return Err(error.to_string()),
        }
        let line = self.buffer.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.buffer);
        Ok(Some((trim(line), self.buffer.ends_with(b"\n"))))
    }
}
