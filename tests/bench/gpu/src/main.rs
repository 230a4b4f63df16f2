//! GPU time of recompiled shaders, against their GLSL source on the same device.
//!
//! `HOTSHADE_DEVICE` chooses the device. `docs/benchmarks.md` has the method.

mod device;
mod dispatch;
mod inputs;
mod kernel;
mod scenes;

use bench_rows::{Row, wanted};
use hotshade::internal::plugins::{PluginSet, Plugins, Settings};
use hotshade_plugin_api::compile::Target;
use hotshade_title::picture::Pipeline;

use device::Device;
use dispatch::Dispatch;
use inputs::Inputs;
use kernel::{Kernel, WAVES};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const MEAN_GOAL: f64 = 1.15;
const WORST_GOAL: f64 = 2.0;
const SCENES_GOAL: f64 = 1.25;
const SCENES_MEAN: &str = "scenes/mean";

struct Bench {
    /// As a native game would open it, with no range checks.
    plain: Device,
    /// With the features that the target declares.
    ours: Device,
    target: Target,
    /// A software device checks the results, and its times say nothing about the goals.
    is_gpu: bool,
}

fn main() -> Result {
    if let Some(folder) = std::env::args().nth(2) {
        std::env::set_current_dir(folder)?;
    } else {
        std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/code"))?;
    }
    let kernels = Kernel::all()?;
    let summary = |figure: &str, wave: u32| format!("{figure}/wave{wave}");
    let wants_all = WAVES.iter().any(|wave| ["mean", "worst"].iter().any(|figure| wanted(&summary(figure, *wave))));
    let is_wanted = |kernel: &&Kernel| wants_all || WAVES.iter().any(|wave| wanted(&kernel.row(*wave)));
    let kernels: Vec<_> = kernels.iter().filter(is_wanted).collect();
    let scene_row = |pipeline: &Pipeline| format!("scenes/{}", pipeline.name);
    let scenes: Vec<_> =
        bench_scenes::pipelines().iter().filter(|it| wanted(SCENES_MEAN) || wanted(&scene_row(it))).collect();
    if kernels.is_empty() && scenes.is_empty() {
        return Ok(());
    }

    let info = hotshade::internal::executor::gpu::device(&std::env::var("HOTSHADE_DEVICE").unwrap_or_default())?;
    let is_gpu = info.kind != "cpu";
    eprintln!("On {}, with {}", info.name, info.driver);
    if !is_gpu {
        eprintln!("This is a software device: the results are checked, and the goals are not judged.");
    }
    let (plain, ours) = (Device::open(&info, false)?, Device::open(&info, true)?);
    let bench = Bench { plain, ours, target: info.target, is_gpu };
    let plugins = Plugins::open(Settings { watch: false, ..Settings::default() })?;
    let measure =
        |kernel: &Kernel| bench.kernel(kernel, &plugins.current()).map_err(|cause| format!("{}: {cause}", kernel.name));
    let ratios = kernels.into_iter().map(measure).collect::<std::result::Result<Vec<_>, _>>()?;

    for (index, wave) in WAVES.into_iter().enumerate().filter(|_| wants_all) {
        let ratios = ratios.iter().map(|of_kernel| of_kernel[index]);
        bench.report_mean(&summary("mean", wave), ratios.clone(), MEAN_GOAL);
        bench.report(&summary("worst", wave), [1.0, ratios.fold(0.0, f64::max)], WORST_GOAL, "times");
    }

    let mut ratios = Vec::new();
    for scene in scenes {
        let [source, ours] =
            scenes::measure(scene, &info.name, is_gpu).map_err(|cause| format!("{}: {cause}", scene.name))?;
        let (name, goal) = (&scene_row(scene), "none of its own; it counts in the scenes' mean");
        Row { name, ours: Some(ours), baseline: Some(source), unit: "µs", goal, met: None }.print();
        ratios.push(ours / source);
    }
    bench.report_mean(SCENES_MEAN, ratios.into_iter(), SCENES_GOAL);
    Ok(())
}

impl Bench {
    /// Checks and times one kernel, and gives its time over the source's at each wave size.
    fn kernel(&self, kernel: &Kernel, plugins: &PluginSet) -> Result<[f64; 2]> {
        let (invocations, rounds) = if self.is_gpu { (kernel::INVOCATIONS, 15) } else { (4096, 1) };
        let inputs = Inputs::of(&kernel.name, invocations)?;
        let (plain_memory, our_memory) = (self.plain.load(&inputs.buffers)?, self.ours.load(&inputs.buffers)?);
        let source = Dispatch::new(&self.plain, &plain_memory, &kernel.source(&inputs, invocations)?)?;
        source.run()?;
        let expected = self.plain.read(plain_memory[inputs.output].clone())?;

        let mut ratios = [0.0; 2];
        for (guest, ratio) in kernel.guests.iter().zip(&mut ratios) {
            let (launch, mapping) = kernel.recompile(guest, plugins, &self.target, &inputs, invocations)?;
            let ours = Dispatch::new(&self.ours, &our_memory, &launch)?;
            ours.run()?;
            let found = self.ours.read(our_memory[inputs.output].clone())?;
            inputs.check(&expected, &found).map_err(|cause| format!("at wave{}, {cause}", guest.wave))?;

            let mut best = [f64::INFINITY; 2];
            for _ in 0..rounds {
                best = [best[0].min(source.run()?), best[1].min(ours.run()?)];
            }
            self.report(&kernel.row(guest.wave), best, WORST_GOAL, &format!("µs, {mapping}"));
            *ratio = best[1] / best[0];
        }
        Ok(ratios)
    }

    fn report_mean(&self, name: &str, ratios: impl ExactSizeIterator<Item = f64>, most: f64) {
        let count = ratios.len() as f64;
        self.report(name, [1.0, (ratios.map(f64::ln).sum::<f64>() / count).exp()], most, "times, geometric mean");
    }

    fn report(&self, name: &str, [source, ours]: [f64; 2], most: f64, unit: &str) {
        let remark = if self.is_gpu { "" } else { "; this ran on a software device" };
        let goal = &format!("at most {most} times the GLSL source on a real GPU{remark}");
        let met = self.is_gpu.then_some(ours <= most * source);
        Row { name, ours: Some(ours), baseline: Some(source), unit, goal, met }.print();
    }
}
