//! What happens to cache folders in the field. In each case the entries stay right, and the cache heals.

use std::fs;
use std::path::Path;
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use hotshade_cache::{Folder, KindSpec};
use parking_lot::Mutex;
use tempfile::tempdir;

use crate::support::*;

/// The warnings that name this folder.
fn warnings(folder: &Path) -> Vec<String> {
    struct Capture(Mutex<Vec<String>>);
    impl log::Log for Capture {
        fn enabled(&self, _: &log::Metadata<'_>) -> bool {
            true
        }
        fn log(&self, record: &log::Record<'_>) {
            self.0.lock().push(record.args().to_string());
        }
        fn flush(&self) {}
    }
    static CAPTURE: Capture = Capture(Mutex::new(Vec::new()));
    static INSTALLED: OnceLock<()> = OnceLock::new();
    INSTALLED.get_or_init(|| log::set_logger(&CAPTURE).map(|()| log::set_max_level(log::LevelFilter::Warn)).unwrap());
    CAPTURE.0.lock().iter().filter(|line| line.contains(folder.to_str().unwrap())).cloned().collect()
}

#[test]
fn a_copied_cache_with_other_file_times_rebuilds_nothing() {
    let (from, to) = (tempdir().unwrap(), tempdir().unwrap());
    (0..3).for_each(|part| _ = session(from.path(), part * 10..part * 10 + 10));
    for (path, days) in files(from.path(), "").iter().zip([40_000, 0, 9, 20_000, 1]) {
        let copy = to.path().join(path.file_name().unwrap());
        fs::copy(path, &copy).unwrap();
        let time = SystemTime::UNIX_EPOCH + Duration::from_secs(days * 86_400);
        fs::File::options().write(true).open(copy).unwrap().set_modified(time).unwrap();
    }
    assert_eq!(session(to.path(), 0..30), 0);
}

#[test]
fn only_damaged_entries_miss_the_log_says_so_once_and_they_heal() {
    // Ten records of 1,056 bytes, and then the index.
    type Harm = fn(&mut Vec<u8>);
    let harms: [(Harm, u64); 7] = [
        (|pack| pack.clear(), 10),
        (|pack| pack.fill(0), 10),
        (|pack| pack.truncate(1056 * 6 + 500), 4),
        (|pack| pack[1056 + 100..1056 * 3 + 100].fill(0), 3),
        (|pack| pack[1056 * 4 + 700] ^= 0x10, 1),
        (|pack| pack[1056 * 10 + 3] ^= 1, 0),
        (|pack| pack.push(0), 0),
    ];
    for (harm, lost) in harms {
        let folder = tempdir().unwrap();
        assert!(warnings(folder.path()).is_empty());
        (0..2).for_each(|part| _ = session(folder.path(), part * 10..part * 10 + 10));
        let pack = files(folder.path(), ".pack").remove(0);
        let mut bytes = fs::read(&pack).unwrap();
        harm(&mut bytes);
        fs::write(&pack, bytes).unwrap();
        assert!(damage(folder.path()) > 0);

        let title = Title::at(folder.path());
        assert_eq!(title.builds(0..20), lost);
        wait_for("the damaged pack to be replaced", || !pack.exists());
        title.end();
        let logged = warnings(folder.path());
        assert!(logged.len() == 1 && logged[0].contains("damaged"), "{logged:?}");
        assert_eq!((session(folder.path(), 0..20), damage(folder.path())), (0, 0));
    }
}

#[test]
fn damaged_notes_change_nothing_and_go() {
    let folder = tempdir().unwrap();
    assert_eq!([session(folder.path(), 0..10), session(folder.path(), 0..10)], [10, 0]);
    files(folder.path(), ".note").iter().for_each(|note| fs::write(note, "not a note").unwrap());
    assert_eq!((damage(folder.path()), session(folder.path(), 0..10), damage(folder.path())), (1, 0, 0));
}

// On Wine and on older Windows, a folder cannot go while a file in it is open.
#[cfg(unix)]
#[test]
fn a_folder_deleted_under_the_title_gives_misses_and_is_made_again() {
    let parent = tempdir().unwrap();
    let folder = parent.path().join("cache");
    assert!(warnings(&folder).is_empty());
    session(&folder, 0..10);
    let title = Title::new(patient(Some(&folder), 3000));
    assert_eq!(title.builds(0..20), 10);
    title.cache.flush(LONG).unwrap();
    wait_for("the folder to go", || fs::remove_dir_all(&folder).is_ok());
    title.cache.refresh();
    assert_eq!((title.builds(0..10), title.cache.counters().misses.deleted), (10, 10));
    title.end();
    assert_eq!(session(&folder, 0..10), 0);
    let logged = warnings(&folder);
    assert!(logged.len() == 1 && logged[0].contains("deleted"), "{logged:?}");
}

#[test]
fn packs_cut_short_under_the_title_give_misses_and_no_signal() {
    let folder = tempdir().unwrap();
    session(folder.path(), 0..50);
    let title = Title::new(patient(Some(folder.path()), 3000));
    assert_eq!(title.builds((0..100).chain(0..100).chain(200..203)), 53);
    title.cache.flush(LONG).unwrap();
    for pack in [files(folder.path(), ".pack"), files(folder.path(), ".open")].concat() {
        fs::File::options().write(true).open(pack).unwrap().set_len(0).unwrap();
    }
    assert_eq!(title.builds(0..100), 100);
    let misses = title.cache.counters().misses;
    assert_eq!(misses.damaged + misses.deleted, 100);
    title.end();
    assert_eq!(session(folder.path(), 0..100), 0);
}

#[test]
fn a_view_is_checked_and_outlives_its_file() {
    let folder = tempdir().unwrap();
    session(folder.path(), 0..3);
    let pack = files(folder.path(), ".pack").remove(0);
    let mut bytes = fs::read(&pack).unwrap();
    bytes[1056 + 500] ^= 1;
    fs::write(&pack, bytes).unwrap();
    let title = Title::of_kind(patient(Some(folder.path()), 0), KindSpec::new("spirv", 1).mapped());
    let view = title.draw(0);
    assert_eq!((title.builds(1..3), title.cache.counters().misses.damaged), (1, 1));
    wait_for("the damaged pack to be replaced", || !pack.exists());
    assert!(view.bytes() == content(&title.key(0), 1000));
}

// Windows need not let a mapped file be renamed over.
#[cfg(unix)]
#[test]
fn views_survive_a_pack_that_was_cut_before_it_was_mapped_and_one_replaced_after() {
    let (folder, other) = (tempdir().unwrap(), tempdir().unwrap());
    assert_eq!([session(folder.path(), 0..20), session(other.path(), 20..40)], [20, 20]);
    let pack = files(folder.path(), ".pack").remove(0);
    let config = hotshade_cache::Config { layers: vec![folder.path().into()], ..patient(None, 0) };
    let title = Title::of_kind(config, KindSpec::new("spirv", 1).mapped());
    title.cache.refresh();
    fs::File::options().write(true).open(&pack).unwrap().set_len(1056 * 10 + 500).unwrap();
    assert_eq!((title.builds(0..20), title.cache.counters().misses.damaged), (10, 10));

    let view = title.draw(0);
    fs::rename(files(other.path(), ".pack").remove(0), &pack).unwrap();
    title.cache.refresh();
    assert!(view.bytes() == content(&title.key(0), 1000));
    assert_eq!(title.builds(0..10), 0);
}

#[test]
fn any_path_works() {
    let parent = tempdir().unwrap();
    let names = [
        std::ffi::OsString::from("two words/café/着色器"),
        // Wine cannot store a name that is not Unicode.
        #[cfg(target_os = "linux")]
        std::os::unix::ffi::OsStringExt::from_vec(b"latin\xe9\xff".to_vec()),
    ];
    for folder in names.iter().map(|name| parent.path().join(name)) {
        assert_eq!([session(&folder, 0..5), session(&folder, 0..5)], [5, 0]);
        Folder::open(&folder).unwrap().compact(Duration::ZERO, &mut |_, _| {}).unwrap();
        assert_eq!((session(&folder, 0..5), damage(&folder)), (0, 0));
    }
}

#[test]
fn newer_formats_and_other_peoples_files_are_left_untouched() {
    let folder = tempdir().unwrap();
    let others = [
        "0000000000000001-00000001.hotshade-2.pack",
        "0000000000000001-00000001.hotshade-2.tmp",
        "0000000000000001-00000001.hotshade-10.open",
        "0000000000000001.hotshade-2.note",
        "1-1.hotshade-1.tmp",
        "000000000000000A-00000001.hotshade-1.pack",
        "notes.hotshade-1.note",
        "save.tmp",
        "textures.pack",
    ];
    others.iter().for_each(|name| fs::write(folder.path().join(name), name).unwrap());
    let impostor = folder.path().join("0000000000000002-00000002.hotshade-1.pack");
    fs::create_dir(&impostor).unwrap();
    assert_eq!([session(folder.path(), 0..5), session(folder.path(), 0..5)], [5, 0]);
    let care = Folder::open(folder.path()).unwrap();
    care.compact(Duration::ZERO, &mut |_, _| {}).unwrap();
    assert_eq!((damage(folder.path()), care.prune(Some(0), None, &mut |_, _| {}).unwrap()), (0, 5));
    assert!(others.iter().all(|name| fs::read(folder.path().join(name)).unwrap() == name.as_bytes()));
    assert!(impostor.is_dir());
}
