//! `hotshade compile`: writes the SPIR-V of a job's shaders, with no device.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use hotshade::internal::executor::{Layouts, gpu};
use hotshade::job::{Job, Stage, Work};
use hotshade::runtime::{Draw, Module, Resolved, Runtime, Stages};
use hotshade_plugin_api::compile::{ColorTarget, Mapping, ModuleProperty, Target, register};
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
    let target = args.device.as_deref().map(gpu::device).transpose()?.map_or_else(Target::desktop, |it| it.target);
    let target = args.float.apply(target);
    // The shaders of a draw are linked.
    let has = |stage: &Stage| job.shaders.iter().any(|shader| shader.stage == *stage);
    let pipelines = [&[Stage::Compute][..], &[Stage::Vertex, Stage::Pixel]];
    let pipelines = pipelines.map(|stages| stages.iter().copied().filter(has).collect::<Vec<_>>());
    let (mut modules, mut text) = (Vec::new(), String::new());
    let builds = args.compile.with_runtime(|runtime| {
        for stages in pipelines.iter().filter(|stages| !stages.is_empty()) {
            for module in compile(&args, runtime, &job, stages, &target)?.iter().flat_map(Resolved::modules) {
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

fn compile(args: &Args, runtime: &Runtime, job: &Job, stages: &[Stage], target: &Target) -> Result<[Resolved; 2]> {
    let shaders = stages.iter().map(|stage| shared::register(runtime, job, &job.memory, *stage, target));
    let shaders = shaders.collect::<Result<Vec<_>, _>>()?;
    // First, since the IR is most wanted when the backend fails.
    for (shader, stage) in shaders.iter().zip(stages).filter(|_| args.ir) {
        for function in runtime.translate(shader).map_err(|cause| shared::shader_error(job, &[*stage], cause))? {
            write(&args.out, &format!("{}.ir", function.stage), function.to_string().as_bytes())?;
        }
    }
    let (layouts, user_data) = (Layouts::default(), stages.iter().map(|it| job.user_data(*it)).collect::<Vec<_>>());
    let draws = stages.iter().zip(&user_data).map(|(stage, user_data)| match stage {
        Stage::Compute => Draw { user_data, layout: &layouts.compute },
        Stage::Vertex => Draw { user_data, layout: &layouts.vertex },
        Stage::Pixel => Draw { user_data, layout: &layouts.pixel },
    });
    let linked = Stages { shaders: &shaders.iter().zip(draws).collect::<Vec<_>>(), targets: &targets(job) };
    let mut resolved = <[Resolved; 2]>::default();
    let previewed = runtime.preview_stages(&linked, &mut &job.memory, &mut resolved);
    previewed.map_err(|cause| shared::blame(runtime, job, stages, &shaders, &cause))?;
    Ok(resolved)
}

/// Those of the job's draw. Without one, each export has a target of the kind that its format suggests.
fn targets(job: &Job) -> Vec<ColorTarget> {
    const UINT16_ABGR: u32 = 7;
    const SINT16_ABGR: u32 = 8;
    if let Some(Work::Draw(call)) = &job.work {
        return call.targets.iter().map(|target| target.format.kind()).collect();
    }
    let kind = |index: u32| match job.register(register::SPI_SHADER_COL_FORMAT) >> (4 * index) & 15 {
        UINT16_ABGR => ColorTarget::UINT,
        SINT16_ABGR => ColorTarget::SINT,
        _ => ColorTarget::FLOAT,
    };
    (0..8).map(kind).collect()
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
