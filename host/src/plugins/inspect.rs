//! Checks a module's bytes before any of its code runs. The system's loader trusts a file, and crashes on half of one.

use abi_stable::library::ROOT_MODULE_LOADER_NAME;
use object::read::pe::PeFile64;
use object::{Architecture, BinaryFormat, FileKind, LittleEndian, Object, ObjectSection, ObjectSegment, pe};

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
    // Only a DLL's second header tells its kind, and a cut may have taken that.
    if FileKind::parse(bytes).is_err() && !(FORMAT == BinaryFormat::Pe && bytes.starts_with(b"MZ")) {
        return Err("it is not a library for this system".into());
    }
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
    if let object::File::Pe64(dll) = &file
        && has_whole_tail(dll) != Some(true)
    {
        return Err(damaged(&"its last tables are missing or blank"));
    }
    if !exports_entry_point(&file).map_err(|error| damaged(&error))? {
        return Err("it is not a hotshade plugin: it exports no entry point; a plugin calls the export! macro".into());
    }
    Ok(())
}

/// A DLL's table of sections comes first. Linkers put its relocations behind all else that is loaded, and MinGW's puts
/// the names of its symbols at the very end. Neither has more than two zeros at its own end.
fn has_whole_tail(dll: &PeFile64<'_>) -> Option<bool> {
    let ends_well = |table: &[u8]| table.last_chunk() != Some(&[0; 4]);
    if let Some(relocations) = dll.data_directory(pe::IMAGE_DIRECTORY_ENTRY_BASERELOC)
        && !ends_well(relocations.data(dll.data(), &dll.section_table()).ok()?)
    {
        return Some(false);
    }
    let header = &dll.nt_headers().file_header;
    let symbols = header.pointer_to_symbol_table.get(LittleEndian) as usize;
    if symbols == 0 {
        return Some(true);
    }
    // The names start with their length, which counts itself.
    let names =
        dll.data().get(symbols + header.number_of_symbols.get(LittleEndian) as usize * pe::IMAGE_SIZEOF_SYMBOL..)?;
    let length = u32::from_le_bytes(*names.first_chunk()?) as usize;
    Some(length >= 4 && ends_well(names.get(..length)?))
}

fn exports_entry_point(file: &object::File<'_>) -> object::Result<bool> {
    for export in file.exports()? {
        if export?.name().into_name() == Some(ROOT_MODULE_LOADER_NAME.as_bytes()) {
            return Ok(true);
        }
    }
    Ok(false)
}
