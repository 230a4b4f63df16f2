//! Format 1 never changes. These bytes were made from `docs/formats.md` with other libraries, and not by the cache.

use std::fs;

use hotshade_cache::{Codec, KindSpec};
use tempfile::tempdir;

use crate::support::*;

/// Entry 0, a mark, entry 1, and the index.
const WRITTEN: &str = "\
    6873523183bfd53d4f78da27987a7444ea24802f6c2a62b3f6f6ea1ee85f19c0050000000500000000010000000000000002057370697276\
    666972737400000068735231012515cd00000000000000000000000000000000000000000000000000000000000000000000000000000000\
    000000000000000068735231b3de79da4c8e9212dacd168c700e216d240a0e8de1ae9d3a79b48eef0e0000000e0000000001000000000000\
    0002057370697276616e6420746865207365636f6e6400004f78da27987a7444ea24802f6c2a62b3f6f6ea1ee85f19c00500000005000000\
    00000000380000004c8e9212dacd168c700e216d240a0e8de1ae9d3a79b48eef0e0000000e00000000000000b00000004f78da27987a7444\
    92cdd33b08a07737010000000000000002057370697276c0000000020000001f00000064043116eb3c34ed6873494e44455831";

/// Entries 2 to 4, in encodings 1 to 3. The last one's key has two parts.
const COLD: &str = "\
    687352313b6ac194e8390e97a2b7087b159d22aefc7c72ee9b0511d4bf9a18a014000000c800000001010000000000000002057370697276\
    28b52ffd20c85d000020636f6c640100c129470400000000687352316cfe8b1f5fcd98b6c3dca90f4f19ff8fc364f3c5581e4dd8401a3a8f\
    4c000000880000000201000000000000000205737069727628b52ffd20471d020094032c0807030414030223070000010015001606002b08\
    01360a01f801040081010a010881010b011a010601000000000201020300010120ac020003100084316da00400000000687352315d6bdd3d\
    98db8d16005277e8c325957aaddc16d9571032898608cd450500000005000000030100000000000000020573706972766e6f697365000000\
    5fcd98b6c3dca90f4f19ff8fc364f3c5581e4dd8401a3a8f4c000000880000000200000088000000e8390e97a2b7087b159d22aefc7c72ee\
    9b0511d4bf9a18a014000000c8000000010000003800000098db8d16005277e8c325957aaddc16d9571032898608cd450500000005000000\
    03000000100100005fcd98b6c3dca90f1ad41bac2a45602501000000000000000205737069727618010000030000001f000000ca845b1b25\
    2eeae76873494e44455831";

const USAGE_NOTE: &str = "fc005f2950c371c5.hotshade-1.note";

/// Has each code of each stream: globals, recent results, an id not defined yet, a repeated form, an unexpected result.
const MODULE: [&[u32]; 8] = [
    &[0x0723_0203, 0x1_0000, 0, 21, 0],
    &[3 << 16 | 22, 1, 32],
    &[4 << 16 | 43, 1, 2, 300],
    &[5 << 16 | 54, 1, 3, 0, 1],
    &[2 << 16 | 248, 4],
    &[5 << 16 | 129, 1, 5, 2, 2],
    &[5 << 16 | 129, 1, 6, 5, 9],
    &[5 << 16 | 129, 1, 20, 6, 5],
];

fn bytes(hex: &str) -> Vec<u8> {
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect()
}

fn title(folder: &std::path::Path) -> Title {
    Title::of_kind(patient(Some(folder), u64::MAX), KindSpec::new("spirv", 1).codec(Codec::Spirv))
}

#[test]
fn a_pack_is_written_byte_for_byte_as_described() {
    let folder = tempdir().unwrap();
    let title = title(folder.path());
    let _prewarming = title.cache.begin_prewarming();
    title.put(&[(0, b"first")]);
    title.cache.flush(LONG).unwrap();
    title.put(&[(1, b"and the second")]);
    title.end();
    assert_eq!(fs::read(files(folder.path(), ".pack").remove(0)).unwrap(), bytes(WRITTEN));
}

#[test]
fn every_encoding_is_read_as_described() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("0000000000010000-0123abcd.hotshade-1.pack"), bytes(COLD)).unwrap();
    assert_eq!(damage(folder.path()), 0);
    let title = title(folder.path());
    let get = |key| title.cache.get(&key).unwrap();
    assert_eq!(get(title.key(2)).bytes(), b"cold".repeat(50));
    assert_eq!(get(title.key(3)).words(), MODULE.concat());
    assert_eq!(get(title.kind.key(&[b"two", b"parts"])).bytes(), b"noise");
    title.end();
    assert_eq!(fs::read(folder.path().join(USAGE_NOTE)).unwrap().len(), 3 * 16 + 8);
}
