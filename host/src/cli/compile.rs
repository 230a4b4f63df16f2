//! `hotshade compile`: writes the SPIR-V of a job's shaders, with no device.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use hotshade::job::{Job, JobShader, Stage};
use hotshade::runtime::{Draw, Layout, Module, Resolved, Runtime};
use hotshade::vulkan;
use hotshade_plugin_api::compile::{Mapping, ModuleProperty, Target};
use serde_json::{Value, json};

use crate::Output;
use crate::shared::{self, CompileArgs, Float};

#[derive(clap::Args)]
pub struct Args {
    /// The job file
    job: PathBuf,
    /// The folder for <stage>.spv
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    compile: CompileArgs,
    /// How closely floats follow the guest
    #[arg(long, value_enum, default_value = "native", ignore_case = true)]
    float: Float,
    /// Also write the IR after the passes, as <stage>.ir
    #[arg(long)]
    ir: bool,
    /// Compile for this Vulkan device, by its number in `hotshade doctor` or part of its name [default: what desktop
    /// GPUs have in common]
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
}

pub fn run(args: Args, output: &Output) -> Result<()> {
    let job = Job::load(&args.job)?;
    let target = args.device.as_deref().map(vulkan::device).transpose()?.map_or_else(Target::desktop, |it| it.target);
    let target = args.float.apply(target);
    // The shaders of a draw are linked.
    let (compute, graphics): (Vec<JobShader>, _) = job.shaders.iter().partition(|it| it.stage == Stage::Compute);
    let (mut modules, mut text) = (Vec::new(), String::new());
    let builds = args.compile.with_runtime(|runtime| {
        for shaders in [compute, graphics].iter().filter(|shaders| !shaders.is_empty()) {
            for module in compile(&args, runtime, &job, shaders, &target)?.modules() {
                let file = write(&args.out, &format!("{}.spv", module.stage()), bytemuck::cast_slice(module.words()))?;
                writeln!(
                    text,
                    "{}: {} bytes, {} mapping",
                    file.display(),
                    size_of_val(module.words()),
                    mapping(&module)
                )?;
                modules.push(describe(&module, &file));
            }
        }
        Ok(runtime.counters().builds)
    })?;
    output.result(&json!({"modules": modules, "builds": builds}), format!("{text}builds: {builds}"))
}

fn compile(args: &Args, runtime: &Runtime, job: &Job, shaders: &[JobShader], target: &Target) -> Result<Resolved> {
    let blame = |cause| shared::shader_error(job, shaders, cause);
    let shader = shared::register(runtime, job, &job.memory, shaders, target).map_err(blame)?;
    // First, since the IR is most wanted when the backend fails.
    if args.ir {
        for function in runtime.translate(&shader).map_err(blame)? {
            write(&args.out, &format!("{}.ir", function.stage), function.to_string().as_bytes())?;
        }
    }
    let draw = Draw { user_data: &shared::compute_user_data(job), layout: &Layout::default() };
    let mut resolved = Resolved::default();
    runtime.preview(&shader, &draw, &mut &job.memory, &mut resolved).map_err(blame)?;
    Ok(resolved)
}

fn write(folder: &Path, name: &str, bytes: &[u8]) -> Result<PathBuf> {
    let file = folder.join(name);
    fs::create_dir_all(folder).with_context(|| format!("{}: cannot make the folder", folder.display()))?;
    fs::write(&file, bytes).with_context(|| format!("{}: cannot write", file.display()))?;
    Ok(file)
}

fn mapping(module: &Module<'_>) -> Mapping {
    Mapping(module.property(ModuleProperty::MAPPING) as u32)
}

fn describe(module: &Module<'_>, file: &Path) -> Value {
    let bindings = module.bindings();
    let bindings =
        bindings.map(|it| json!({"role": it.role.name(), "set": it.set, "binding": it.binding, "count": it.count}));
    json!({
        "stage": module.stage().name(),
        "file": file.to_string_lossy(),
        "bytes": size_of_val(module.words()),
        "mapping": mapping(module).name(),
        "subgroup_size": module.property(ModuleProperty::SUBGROUP_SIZE),
        "push_bytes": module.property(ModuleProperty::PUSH_BYTES),
        "bindings": bindings.collect::<Vec<_>>(),
    })
}
