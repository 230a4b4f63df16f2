//! Real SPIR-V: one module for each of the demo's structurally different shaders, and any number of entries from them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The word of a module's header that names its generator. An entry's number takes its place.
const SERIAL: std::ops::Range<usize> = 8..12;

pub struct Corpus {
    pub modules: Vec<Vec<u8>>,
    pub folder: PathBuf,
}

impl Corpus {
    pub fn load() -> Corpus {
        let folder = std::env::var_os("HOTSHADE_BENCH_SPIRV").map_or_else(compile_title, PathBuf::from);
        let mut paths: Vec<_> =
            fs::read_dir(&folder).expect("the SPIR-V folder").map(|it| it.unwrap().path()).collect();
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "spv"));
        paths.sort();
        let modules: Vec<_> = paths.iter().map(|path| fs::read(path).unwrap()).collect();
        assert!(!modules.is_empty(), "{} holds no .spv file", folder.display());
        eprintln!("{} modules, of {} bytes on average", modules.len(), modules.concat().len() / modules.len());
        Corpus { modules, folder }
    }

    pub fn len_of(&self, number: usize) -> usize {
        self.modules[number % self.modules.len()].len()
    }

    pub fn entry(&self, number: usize) -> Vec<u8> {
        let mut bytes = self.modules[number % self.modules.len()].clone();
        bytes[SERIAL].copy_from_slice(&(number as u32).to_le_bytes());
        bytes
    }
}

/// Checks that these are the bytes of that entry, and not of another.
#[inline]
pub fn check(bytes: &[u8], number: usize) {
    assert!(bytes[SERIAL] == (number as u32).to_le_bytes(), "entry {number} is wrong");
}

/// The folder that holds this program, which is on the same disk as the checkout.
pub fn build_folder() -> PathBuf {
    std::env::current_exe().unwrap().parent().unwrap().to_owned()
}

fn compile_title() -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(3).unwrap();
    let run = |command: &mut Command| assert!(command.stdout(Stdio::null()).status().unwrap().success(), "{command:?}");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(root).args(["build", "--release", "--package", "hotshade", "--target-dir"]);
    run(cargo.arg(build_folder().parent().unwrap()));
    let folder = build_folder().join("bench-spirv");
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    let (job, out) = (folder.join("job.json"), folder.join("out"));
    for (number, shader) in hotshade_title::shaders().iter().take(hotshade_title::programs().len()).enumerate() {
        fs::write(&job, shader.job(0).to_string()).unwrap();
        run(Command::new(build_folder().join("hotshade")).arg("compile").arg(&job).arg("--out").arg(&out));
        fs::rename(out.join("compute.spv"), folder.join(format!("{number:03}.spv"))).unwrap();
    }
    folder
}
