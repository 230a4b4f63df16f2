//! Checks a module's bytes before any of its code runs. The system's loader trusts a file, and crashes on half of one.

use abi_stable::library::ROOT_MODULE_LOADER_NAME;
use object::{Architecture, BinaryFormat, FileKind, Object, ObjectSection, ObjectSegment};

const FORMAT: BinaryFormat = if cfg!(windows) { BinaryFormat::Pe } else { BinaryFormat::Elf };
const ARCHITECTURE: Architecture =
    if cfg!(target_arch = "aarch64") { Architecture::Aarch64 } else { Architecture::X86_64 };

/// Fails unless the bytes are a whole library for this machine that exports a plugin's entry point.
pub fn check(bytes: &[u8]) -> Result<(), String> {
    let damaged =
        |cause: &dyn std::fmt::Display| format!("it is cut short or damaged ({} bytes): {cause}", bytes.len());
    if bytes.is_empty() {
        return Err(damaged(&"it is empty"));
    }
    FileKind::parse(bytes).map_err(|_| "it is not a library for this system")?;
    let file = object::File::parse(bytes).map_err(|error| damaged(&error))?;
    if (file.format(), file.architecture()) != (FORMAT, ARCHITECTURE) {
        return Err(format!(
            "it is built for another system: {:?} on {:?}, and this is {FORMAT:?} on {ARCHITECTURE:?}",
            file.format(),
            file.architecture()
        ));
    }
    // An ELF file ends with its table of sections, so a tail that was never written leaves that table blank.
    if file.sections().all(|section| section.size() == 0) {
        return Err(damaged(&"its table of sections is blank"));
    }
    let segments = file.segments().map(|segment| segment.file_range());
    let mut ranges = segments.chain(file.sections().filter_map(|section| section.file_range()));
    if ranges.any(|(start, size)| start.saturating_add(size) > bytes.len() as u64) {
        return Err(damaged(&"a part of it lies past its end"));
    }
    if !exports_entry_point(&file).map_err(|error| damaged(&error))? {
        return Err("it is not a hotshade plugin: it exports no entry point; a plugin calls the export! macro".into());
    }
    Ok(())
}

fn exports_entry_point(file: &object::File<'_>) -> object::Result<bool> {
    for export in file.exports()? {
        if export?.name().into_name() == Some(ROOT_MODULE_LOADER_NAME.as_bytes()) {
            return Ok(true);
        }
    }
    Ok(false)
}
