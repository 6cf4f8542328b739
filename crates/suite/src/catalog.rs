//! Every name that a config may use.

pub use crate::programs::{PROGRAMS, Program};
use nodebench::{BENCHMARKS, Benchmark, Parameter};

/// SuperBench's other benchmarks. `ort-models` is in its configs, though not in its code.
const FOREIGN: [&str; 20] = [
    "computation-communication-overlap",
    "cpu-hpl",
    "cublas-function",
    "cudnn-function",
    "directx-gpu-copy-bw",
    "directx-gpu-core-flops",
    "directx-gpu-encoding-latency",
    "directx-gpu-mem-bw",
    "fambench",
    "gpu-stream",
    "matmul",
    "megatron-deepseek-v2",
    "megatron-deepseek-v2-lite",
    "megatron-gpt",
    "nvbandwidth",
    "onnxruntime-ort-models",
    "ort-inference",
    "ort-models",
    "sharding-matmul",
    "tensorrt-inference",
];

/// SuperBench's other models.
pub const FOREIGN_MODELS: [&str; 8] = [
    "llama2-7b",
    "llama2-13b",
    "llama2-70b",
    "mixtral-8x7b",
    "mixtral-8x22b",
    "megatron-gpt",
    "megatron-deepseek-v2",
    "megatron-deepseek-v2-lite",
];

/// A benchmark.
#[derive(Clone, Copy, Debug)]
pub enum Known {
    /// One that `shakedown benchmark run` runs.
    Node(&'static Benchmark),
    /// One of the MPI programs.
    Program(&'static Program),
    /// One of SuperBench's that Shakedown knows only by name.
    Foreign(&'static str),
}

impl Known {
    /// All of them.
    pub fn all() -> impl Iterator<Item = Self> {
        PROGRAMS
            .iter()
            .map(Self::Program)
            .chain(BENCHMARKS.iter().map(Self::Node))
            .chain(FOREIGN.map(Self::Foreign))
    }

    /// The one that a config's name stands for, with or without a `:tag`.
    pub fn find(name: &str) -> Result<Self, String> {
        let bare = name.split(':').next().unwrap_or_default();
        let bare = if bare.to_lowercase().ends_with("_models") {
            "model-benchmarks"
        } else {
            bare
        };
        let all = Vec::from_iter(Self::all());
        yaml::position(
            "benchmark",
            bare,
            &Vec::from_iter(all.iter().map(|known| known.name())),
        )
        .map(|index| all[index])
    }

    /// Its name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Node(benchmark) => benchmark.name,
            Self::Program(program) => program.name,
            Self::Foreign(name) => name,
        }
    }

    /// What it measures.
    pub fn about(self) -> &'static str {
        match self {
            Self::Node(benchmark) => benchmark.about,
            Self::Program(program) => program.about,
            Self::Foreign(_) => "",
        }
    }

    /// Its own parameters; `None` where they are not known.
    pub fn parameters(self) -> Option<Vec<Parameter>> {
        match self {
            Self::Node(benchmark) => Some(benchmark.parameters.to_vec()),
            Self::Program(program) => Some(program.parameters.concat()),
            Self::Foreign(_) => None,
        }
    }

    /// Whether it can run.
    pub fn is_implemented(self) -> bool {
        !matches!(self, Self::Foreign(_))
    }

    /// Whether it is one of `shakedown benchmark run` whose processes measure together.
    pub fn is_joint(self) -> bool {
        matches!(self, Self::Node(benchmark) if benchmark.body.is_joint)
    }

    /// Whether its figures' names say which device they are of.
    pub fn names_devices(self) -> bool {
        matches!(self, Self::Node(benchmark) if benchmark.body.names_devices)
    }
}
