//! Writes each of the title's programs as a job file: `cargo run --example jobs --package hotshade-title -- DIR`.

use std::path::PathBuf;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = PathBuf::from(std::env::args_os().nth(1).ok_or("name the folder to write the jobs into")?);
    std::fs::create_dir_all(&folder)?;
    for shader in hotshade_title::shaders().into_iter().take(hotshade_title::programs().len()) {
        let name = shader.program().name.replace('/', "-");
        std::fs::write(folder.join(format!("{name}.json")), format!("{:#}\n", shader.job(0)))?;
    }
    Ok(())
}
