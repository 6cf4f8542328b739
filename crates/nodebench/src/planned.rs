//! The benchmarks whose parameters are checked, and which are not implemented.

use crate::parameter::{Kind, choice, count, positive, switch, text};
use crate::{Benchmark, Parameter};

/// What `models` may hold.
pub const MODELS: &[&str] = &[
    "alexnet",
    "densenet121",
    "densenet169",
    "densenet201",
    "densenet161",
    "googlenet",
    "inception_v3",
    "mnasnet0_5",
    "mnasnet0_75",
    "mnasnet1_0",
    "mnasnet1_3",
    "mobilenet_v2",
    "resnet18",
    "resnet34",
    "resnet50",
    "resnet101",
    "resnet152",
    "resnext50_32x4d",
    "resnext101_32x8d",
    "wide_resnet50_2",
    "wide_resnet101_2",
    "shufflenet_v2_x0_5",
    "shufflenet_v2_x1_0",
    "shufflenet_v2_x1_5",
    "shufflenet_v2_x2_0",
    "squeezenet1_0",
    "squeezenet1_1",
    "vgg11",
    "vgg11_bn",
    "vgg13",
    "vgg13_bn",
    "vgg16",
    "vgg16_bn",
    "vgg19_bn",
    "vgg19",
    "bert-base",
    "bert-large",
    "gpt2-small",
    "gpt2-medium",
    "gpt2-large",
    "gpt2-xl",
    "lstm",
];

const PRECISIONS: &[&str] = &[
    "fp8_hybrid",
    "fp8_e4m3",
    "fp8_e5m2",
    "float16",
    "float32",
    "float64",
    "bfloat16",
    "uint8",
    "int8",
    "int16",
    "int32",
    "int64",
];
const INITIALIZATIONS: &[&str] = &["rand_int", "trig_float", "hpl"];
const TRANSPOSES: &[&str] = &["N", "T", "C"];
const BYTES: Kind = Kind::Form(r"\d{1,12}[KMG]?", "a size such as 8 or 16G");
const SHAPES: Parameter = Parameter::new(
    "shapes",
    Kind::Form(r"(\d{1,9}(:\d{1,9}(:\+?\d{1,9})?)?,){2}\d{1,9}(:\d{1,9}(:\+?\d{1,9})?)?", "m,n,k"),
    "2048,2048,2048 4096,4096,4096 8192,8192,8192",
    "m,n,k; each may be a range, first:last:factor",
)
.list();
const BATCH: Parameter = Parameter::new(
    "batch",
    Kind::Form(r"\d{1,9}(:\d{1,9}(:\+?\d{1,9})?)?", "a count or a range"),
    "0",
    "products at once",
);
const DISTRIBUTED_IMPL: Parameter = text("distributed_impl", "", "the mode decides").ignored();
const DISTRIBUTED_BACKEND: Parameter = text("distributed_backend", "", "the device decides").ignored();

const fn planned(name: &'static str, about: &'static str, parameters: &'static [Parameter]) -> Benchmark {
    Benchmark { name, about, parameters, body: None }
}

pub const KERNEL_LAUNCH: Benchmark = planned(
    "kernel-launch",
    "the time to launch an empty GPU kernel",
    &[
        count("num_warmup", "100", "untimed launches"),
        positive("num_steps", "2000000", "timed launches"),
        count("interval", "2000", "milliseconds between the two tests"),
    ],
);

pub const GEMM_FLOPS: Benchmark = planned(
    "gemm-flops",
    "a GPU's matrix rate in each precision",
    &[
        positive("m", "16384", "rows of the product"),
        positive("n", "16384", "its columns"),
        positive("k", "16384", "terms in each entry"),
        count("num_warmup", "5", "untimed products"),
        choice(
            "precision",
            &[
                "fp64",
                "fp32",
                "fp16",
                "fp64_tc",
                "tf32_tc",
                "bf16_tc",
                "fp16_tc",
                "int8_tc",
                "int4_tc",
                "fp32_xdlops",
                "fp16_xdlops",
                "bf16_xdlops",
                "int8_xdlops",
            ],
            "",
            "by default all that the GPU has",
        )
        .list(),
        choice("transposeA", TRANSPOSES, "N", "A's layout, on AMD"),
        choice("transposeB", TRANSPOSES, "T", "B's"),
        positive("lda", "8384", "A's leading dimension, on AMD"),
        positive("ldb", "8384", "B's"),
        positive("ldc", "8384", "C's"),
        positive("ldd", "8384", "D's"),
        Parameter::new("alpha", Kind::Number, "1", "the product's factor, on AMD"),
        Parameter::new("beta", Kind::Number, "0", "C's"),
        choice("initialization", INITIALIZATIONS, "hpl", "the data, on AMD"),
    ],
);

pub const CUBLASLT_GEMM: Benchmark = planned(
    "cublaslt-gemm",
    "cuBLASLt's rate at chosen shapes",
    &[
        SHAPES,
        BATCH,
        choice(
            "in_types",
            &["fp64", "fp32", "fp16", "bf16", "fp8e4m3", "fp8e5m2", "fp4e2m1", "int8"],
            "fp8e4m3",
            "the inputs' types",
        )
        .list(),
        count("num_warmup", "20", "untimed products"),
        positive("num_steps", "50", "timed products"),
        switch("enable_autotune", "try several algorithms"),
        count("num_warmup_autotune", "20", "untimed products for each"),
        positive("num_steps_autotune", "50", "timed products for each"),
        switch("enable_ncu_profiling", "profile with ncu"),
        text("profiling_metrics", "", "ncu's metrics").list(),
    ],
);

pub const HIPBLASLT_GEMM: Benchmark = planned(
    "hipblaslt-gemm",
    "hipBLASLt's rate at chosen shapes",
    &[
        SHAPES,
        BATCH,
        choice("in_types", &["fp32", "fp16", "bf16", "fp8"], "fp16", "the inputs' types").list(),
        count("num_warmup", "20", "untimed products"),
        positive("num_steps", "50", "timed products"),
        choice("initialization", INITIALIZATIONS, "rand_int", "the data"),
        choice("transA", TRANSPOSES, "N", "A's layout"),
        choice("transB", TRANSPOSES, "N", "B's"),
    ],
);

pub const MEM_BW: Benchmark = planned(
    "mem-bw",
    "the bandwidth of copies to, from and within a GPU",
    &[
        choice("mem_type", &["htod", "dtoh", "dtod"], "htod dtoh dtod", "the copies").list(),
        choice("memory", &["pinned", "unpinned"], "pinned", "the host's memory"),
        switch("shmoo_mode", "try many sizes"),
        count("sleep", "0", "seconds between copies"),
    ],
);

pub const GPU_COPY_BW: Benchmark = planned(
    "gpu-copy-bw",
    "the bandwidth between all GPUs and NUMA nodes",
    &[
        choice(
            "mem_type",
            &["htod", "dtoh", "dtod", "one_to_all", "all_to_one", "all_to_all"],
            "htod dtoh dtod one_to_all all_to_one all_to_all",
            "the copies",
        )
        .list(),
        choice("copy_type", &["sm", "dma"], "sm dma", "by a kernel, or by the copy engines").list(),
        positive("size", "268435456", "bytes"),
        count("num_warm_up", "20", "untimed copies"),
        positive("num_loops", "100", "timed copies"),
        count("all_to_all_num_thread_blocks_per_rank", "0", "blocks for each peer"),
        count("all_to_all_thread_block_size", "0", "threads in each"),
        switch("bidirectional", "copy both ways at once"),
        switch("check_data", "check what arrived"),
    ],
);

pub const NCCL_BW: Benchmark = planned(
    "nccl-bw",
    "collectives among GPUs, through NCCL or RCCL",
    &[
        choice(
            "operation",
            &["allreduce", "allgather", "broadcast", "reduce", "reducescatter", "alltoall"],
            "allreduce",
            "the collective",
        ),
        positive("ngpus", "1", "GPUs for each process"),
        Parameter::new("minbytes", BYTES, "8", "the first size"),
        Parameter::new("maxbytes", BYTES, "8G", "the last"),
        positive("stepfactor", "2", "the factor between sizes"),
        count("check", "0", "check the results"),
        positive("iters", "20", "timed operations"),
        count("warmup_iters", "5", "untimed operations"),
        count("graph_iters", "0", "launches of a graph of the timed operations"),
        switch("in_place", "send and receive in one buffer"),
        text("data_type", "float", "the elements' type"),
    ],
);

pub const DIST_INFERENCE: Benchmark = planned(
    "dist-inference",
    "the step time of layers of GEMMs and an allreduce",
    &[
        positive("batch_size", "64", "samples"),
        positive("input_size", "1024", "a layer's width outside"),
        positive("hidden_size", "1024", "and inside"),
        positive("num_layers", "1", "layers"),
        choice("precision", PRECISIONS, "float32", "the elements' type"),
        count("num_warmup", "50", "untimed steps"),
        positive("num_steps", "10000", "timed steps"),
        switch("use_cuda_graph", "launch each step as a graph"),
        Parameter::new("alpha", Kind::Number, "1", "a product's factor"),
        Parameter::new("beta", Kind::Number, "1", "its addend's"),
        switch("tune_gemm", "try several algorithms"),
        switch("use_pytorch", "run through PyTorch"),
        choice("computation_kernel", &["addmm", "matmul", "mul"], "matmul", "with PyTorch, the product"),
        choice("communication_kernel", &["allgather", "allreduce", "alltoall"], "allreduce", "the collective"),
        choice("activation_kernel", &["relu", "sigmoid", "tanh"], "relu", "the activation"),
        DISTRIBUTED_IMPL,
        DISTRIBUTED_BACKEND,
    ],
);

pub const GPU_BURN: Benchmark = planned(
    "gpu-burn",
    "a soak of every GPU with checked products",
    &[positive("time", "10", "seconds"), switch("doubles", "use fp64"), switch("tensor_core", "use tensor cores")],
);

pub const MODEL_BENCHMARKS: Benchmark = planned(
    "model-benchmarks",
    "training and inference through PyTorch; also NAME_models",
    &[
        count("num_warmup", "64", "untimed steps"),
        Parameter::new(
            "num_steps",
            Kind::Integer(-1, 1 << 40),
            "2048",
            "timed steps; below 1, as many as duration allows",
        ),
        positive("sample_count", "1024", "samples in the synthetic data"),
        positive("batch_size", "32", "samples in a step, for each process"),
        count("num_workers", "8", "processes that load data"),
        choice("precision", PRECISIONS, "float32 float16", "the precisions").list(),
        choice("model_action", &["train", "inference"], "train", "what to time").list(),
        switch("no_gpu", "run on the CPU"),
        switch("pin_memory", "load data into pinned memory"),
        switch("force_fp32", "forbid TF32"),
        switch("exclude_copy_time", "leave the copy to the GPU out of a step"),
        count("log_n_steps", "0", "log the step time this often"),
        positive("seq_len", "512", "tokens in a sample"),
        positive("image_size", "224", "pixels along an image's side"),
        positive("num_classes", "", "outputs; by default 1000 for images and 100 for text"),
        positive("input_size", "256", "lstm: features of a token"),
        positive("hidden_size", "", "the width; by default the model's own"),
        positive("num_layers", "8", "lstm: layers"),
        switch("bidirectional", "lstm: read both ways"),
        positive("num_hidden_layers", "", "bert and gpt2: layers"),
        positive("num_attention_heads", "", "bert and gpt2: heads"),
        positive("intermediate_size", "", "bert: the feed-forward width"),
        text("model_type", "", "models names it").ignored(),
        switch("enable_determinism", "runs are not compared bit for bit").ignored(),
        count("deterministic_seed", "42", "runs are not compared bit for bit").ignored(),
        count("check_frequency", "100", "runs are not compared bit for bit").ignored(),
        DISTRIBUTED_IMPL,
        DISTRIBUTED_BACKEND,
    ],
);
