//! The vendors' headers and compilers, and the stand-in that is built on them. `scripts/install-test-tools.sh` fetches them.

use crate::{in_repository, skipped};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

/// The names under which the programs look for the stand-in's parts.
const NAMES: [&str; 9] = [
    "libnccl.so.2",
    "librccl.so.1",
    "libnvidia-ml.so",
    "libnvidia-ml.so.1",
    "libcuda.so",
    "libnvrtc.so",
    "libcublasLt.so",
    "libhiprtc.so.7",
    "libhipblaslt.so.1",
];

/// A part of the test tools, or `None` after saying that it is missing.
pub fn tool(part: &str) -> Option<PathBuf> {
    let path = in_repository("target/test-tools").join(part);
    let advice = "run scripts/install-test-tools.sh with pip and micromamba on the path";
    path.exists()
        .then_some(path)
        .ok_or_else(|| skipped(&format!("{part}: {advice}")))
        .ok()
}

fn compiler() -> Option<Command> {
    let mut command = Command::new("c++");
    command
        .args(["-std=c++17", "-D__HIP_PLATFORM_AMD__", "-isystem"])
        .arg(tool("cuda/include")?);
    if let Some(rocm) = std::env::var_os("ROCM_PATH") {
        command
            .arg("-isystem")
            .arg(Path::new(&rocm).join("include"));
    }
    command
        .arg("-idirafter")
        .arg(in_repository("tests/stand-in/fallback"));
    Some(command)
}

/// A C++ assertion that a function returns a 32-bit status and takes parameters like these Rust types.
pub fn signature(function: &str, types: &[&str]) -> String {
    let kind = |name: &&str| match *name {
        "i32" | "u32" => '4',
        "i64" | "u64" | "usize" => '8',
        "UniqueId" => 's',
        pointer if pointer.starts_with('*') || pointer == "Handle" => 'p',
        other => panic!("{other} is not a known type"),
    };
    format!(
        "static_assert(takes({function}, \"{}\"), \"{function}\");\n",
        types.iter().map(kind).collect::<String>()
    )
}

/// Compiles assertions against a vendor's header.
pub fn check_header(header: &str, assertions: &str) {
    const TAKES: &str = "
        #include <cstddef>
        #include <type_traits>
        template <class T> constexpr char kind = std::is_pointer_v<T> ? 'p' : std::is_class_v<T> ? 's' : '0' + sizeof(T);
        template <class R, class... P> constexpr bool takes(R (*)(P...), const char *kinds) {
            return sizeof(R) == 4 && ((kind<P> == *kinds++) && ...) && !*kinds;
        }";
    let Some(mut command) = compiler() else {
        return;
    };
    let mut child = command
        .args(["-fsyntax-only", "-x", "c++", "-"])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    write!(
        child.stdin.take().unwrap(),
        "{TAKES}\n#include <{header}>\n{assertions}"
    )
    .unwrap();
    assert!(child.wait().unwrap().success(), "{header} disagrees");
}

/// The environment in which a program finds two of the stand-in's GPUs, for the back end `cuda` or `hip`.
pub fn stand_in(back_end: &str) -> Option<[(&'static str, String); 3]> {
    static FOLDER: OnceLock<Option<PathBuf>> = OnceLock::new();
    let folder = FOLDER.get_or_init(build).as_ref()?.to_str().unwrap();
    let path = format!(
        "{folder}:{}",
        std::env::var("LD_LIBRARY_PATH").unwrap_or_default()
    );
    // HIP's runtime is linked, so the stand-in must come before it.
    Some([
        ("STAND_IN_VENDOR", back_end.into()),
        ("LD_LIBRARY_PATH", path),
        ("LD_PRELOAD", format!("{folder}/stand-in.so")),
    ])
}

/// Builds the stand-in, once for each state of its source.
fn build() -> Option<PathBuf> {
    let (source, mut hasher) = (
        in_repository("tests/stand-in").canonicalize().unwrap(),
        DefaultHasher::new(),
    );
    let mut files = Vec::from_iter(
        source
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .filter(|path| path.is_file()),
    );
    files.sort();
    (
        &source,
        std::env::var_os("ROCM_PATH"),
        Vec::from_iter(files.iter().map(|file| std::fs::read(file).unwrap())),
    )
        .hash(&mut hasher);
    let folder = tool("cuda")?
        .canonicalize()
        .unwrap()
        .with_file_name(format!("stand-in-{:x}", hasher.finish()));
    if !folder.join("stand-in.so").exists() {
        std::fs::create_dir_all(&folder).unwrap();
        let compile = || {
            let mut command = compiler().unwrap();
            command
                .args([
                    "-O2",
                    "-march=native",
                    "-fopenmp-simd",
                    "-fPIC",
                    "-Wall",
                    "-Werror",
                ])
                .current_dir(&folder);
            command.args([
                format!("-DSTAND_IN_FOLDER={source:?}"),
                format!("-DKERNEL_CACHE={folder:?}"),
            ]);
            command
        };
        assert!(
            compile()
                .args(["-DAMD", "-c", "-o", "amd.o"])
                .arg(source.join("blas.cpp"))
                .status()
                .unwrap()
                .success()
        );
        files.retain(|file| file.extension().is_some_and(|extension| extension == "cpp"));
        assert!(
            compile()
                .args(["-shared", "-o", "new.so", "amd.o"])
                .args(&files)
                .status()
                .unwrap()
                .success()
        );
        NAMES
            .iter()
            .for_each(|name| drop(std::os::unix::fs::symlink("stand-in.so", folder.join(name))));
        std::fs::rename(folder.join("new.so"), folder.join("stand-in.so")).unwrap();
    }
    Some(folder)
}

/// Runs `work` where NVRTC and hipRTC can be found: in a new process, which runs the test of this name again.
pub fn with_real_compilers(test: &str, work: impl FnOnce()) {
    if std::env::var_os("WITH_REAL_COMPILERS").is_some() {
        return work();
    }
    let (Some(cuda), Some(rocm)) = (tool("cuda"), tool("rocm")) else {
        return;
    };
    let mut command = Command::new(std::env::current_exe().unwrap());
    // NVRTC is found off the loader's path, as in a toolkit's folder. ROCm's libraries need their own C++ library.
    command
        .env("CUDA_HOME", cuda)
        .env("LD_LIBRARY_PATH", rocm.join("lib"))
        .env("WITH_REAL_COMPILERS", "1");
    let output = command.args(["--exact", test]).output().unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert!(
        stdout.contains("ok. 1 passed"),
        "{stdout}{}",
        String::from_utf8_lossy(&output.stderr)
    );
}
