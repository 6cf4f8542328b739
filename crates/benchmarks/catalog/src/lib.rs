//! Every benchmark that a config may name.
//!
//! An MPI program's `declaration.rs` is compiled here a second time, without the program's MPI.

use declare::Declaration;
use record::superbench::without_tag;

/// Takes a line for each MPI program: its module's name, its file, and any further declarations.
macro_rules! programs {
    ($($name:ident: $file:literal $(+ $more:ident)*,)*) => {
        $(
            #[path = $file]
            #[allow(dead_code, reason = "only the program reads its flags' values")]
            mod $name;
        )*
        const PROGRAMS: &[Declaration] = &[$($name::DECLARATION, $($name::$more,)*)*];
    };
}

programs! {
    pingpong: "../../pingpong/src/declaration.rs",
    mmps: "../../mmps/src/declaration.rs",
    aggregate: "../../aggregate/src/declaration.rs" + WINDOW,
    bisection: "../../bisection/src/declaration.rs" + WINDOW,
    collectives: "../../collectives/src/declaration.rs",
    onesided: "../../onesided/src/declaration.rs",
    sparkler: "../../sparkler/src/declaration.rs" + ON_GPUS,
    linkscan: "../../linkscan/src/declaration.rs" + WINDOW,
    congestion: "../../congestion/src/declaration.rs" + NETWORK_TEST + LOAD_TEST,
    hpl: "../../hpl/src/declaration.rs" + CPU_HPL,
    soak: "../../soak/src/declaration.rs",
    filesystem: "../../filesystem/src/declaration.rs",
}

/// The other benchmarks of any release of SuperBench. `ort-models` is in its configs, though not in
/// its code.
const FOREIGN: [&str; 12] = [
    "cudnn-function",
    "directx-gpu-copy-bw",
    "directx-gpu-core-flops",
    "directx-gpu-encoding-latency",
    "directx-gpu-mem-bw",
    "fambench",
    "gpu-sm-copy-bw",
    "megatron-deepseek-v2",
    "megatron-deepseek-v2-lite",
    "megatron-gpt",
    "onnxruntime-ort-models",
    "ort-models",
];

/// A name that a config may use.
#[derive(Clone, Copy, Debug)]
pub struct Known {
    /// The name.
    pub name: &'static str,
    /// The benchmark. It is `None` for one of SuperBench's that is known only by name.
    pub declaration: Option<&'static Declaration>,
}

/// Every name.
pub fn all() -> Vec<Known> {
    let of_nodes = nodebench::BENCHMARKS
        .iter()
        .map(|benchmark| &benchmark.declaration);
    let mut all = Vec::new();
    for declaration in PROGRAMS
        .iter()
        .chain(of_nodes)
        .chain([&command::DECLARATION])
    {
        all.push(Known {
            name: declaration.name,
            declaration: Some(declaration),
        });
    }
    for name in FOREIGN {
        all.push(Known {
            name,
            declaration: None,
        });
    }
    all
}

/// The benchmark that a config's key stands for, with or without a `:tag`. The error names the
/// nearest.
pub fn find(key: &str) -> Result<Known, String> {
    let name = without_tag(key);
    let all = all();
    for known in &all {
        if let Some(models) = known.models()
            && name.to_lowercase().ends_with(models.key_suffix)
        {
            return Ok(*known);
        }
    }
    let names: Vec<&str> = all.iter().map(|known| known.name).collect();
    Ok(all[base::yaml::position("benchmark", name, &names)?])
}

impl Known {
    /// The MPI program that it is, if it is one.
    pub fn program(&self) -> Option<&'static declare::Program> {
        self.declaration?.program()
    }

    /// The node benchmark that it is, if it is one.
    pub fn node(&self) -> Option<&'static declare::Node> {
        self.declaration?.node()
    }

    /// Whether it is a program of the site's own.
    pub fn is_command(&self) -> bool {
        self.declaration
            .is_some_and(|declaration| matches!(declaration.form, declare::Form::Command(_)))
    }

    /// Its models, if it is a benchmark of models.
    pub fn models(&self) -> Option<declare::Models> {
        self.node()?.models
    }

    /// What it needs. One that is not implemented is skipped for that reason alone.
    pub fn needs(&self) -> declare::Needs {
        self.declaration
            .map_or(declare::Needs::NOTHING, |declaration| declaration.needs)
    }
}

#[cfg(test)]
#[test]
fn every_benchmark_has_figures_and_valid_defaults() {
    for declaration in all().iter().filter_map(|known| known.declaration) {
        let settings = declare::Settings::read(&declaration.parameters(), &[]).unwrap();
        assert_eq!(settings.all()["run_count"], 1, "{}", declaration.name);
        assert!((declaration.seconds)(&settings) > 0.0 && !declaration.figures.is_empty());
        if declaration.program().is_some() {
            let timed = ["time=2".to_owned()];
            let settings = declare::Settings::from_arguments(&declaration.parameters(), &timed);
            assert!((declaration.seconds)(&settings.unwrap()) > 0.0);
        }
    }
}
