//! The vendors' headers and compilers, and the stand-in that is built on them.
//! `scripts/install-test-tools.sh` fetches them.

use crate::{in_repository, skipped, succeed};
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

/// The names under which the programs look for the stand-in's parts.
const LIBRARY_NAMES: [&str; 11] = [
    "libnccl.so.2",
    "librccl.so.1",
    "libnvidia-ml.so",
    "libnvidia-ml.so.1",
    "libcuda.so",
    "libnvrtc.so.13",
    "libcublas.so.13",
    "libcublasLt.so.13",
    "libamdhip64.so",
    "libhiprtc.so.6",
    "libhipblaslt.so.0",
];

/// A part of the test tools, or `None` after saying that it is missing.
pub fn tool(part: &str) -> Option<PathBuf> {
    let path = in_repository("target/test-tools").join(part);
    if !path.exists() {
        let advice = "run scripts/install-test-tools.sh with pip and micromamba on the path";
        skipped(&format!("{part}: {advice}"));
        return None;
    }
    Some(path)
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

/// The letter that `takes` has for a Rust type: an integer's size in bytes, `s` for a struct, or
/// `p` for a pointer.
fn type_letter(rust_type: &str) -> char {
    match rust_type {
        "i32" | "u32" => '4',
        "i64" | "u64" | "usize" => '8',
        "UniqueId" => 's',
        "Handle" => 'p',
        pointer if pointer.starts_with('*') => 'p',
        other => panic!("{other} is not a known type"),
    }
}

/// A C++ assertion that a function returns a 32-bit status and takes parameters like these Rust
/// types.
pub fn signature(function: &str, types: &[&str]) -> String {
    let letters: String = types.iter().map(|name| type_letter(name)).collect();
    format!("static_assert(takes({function}, \"{letters}\"), \"{function}\");\n")
}

/// Compiles assertions against a vendor's header.
pub fn check_header(header: &str, assertions: &str) {
    const TAKES: &str = "
        #include <cstddef>
        #include <type_traits>
        template <class T> constexpr char kind =
            std::is_pointer_v<T> ? 'p' : std::is_class_v<T> ? 's' : '0' + sizeof(T);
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

/// The environment in which a program finds two of the stand-in's GPUs, for the back end `cuda` or
/// `hip`.
pub fn stand_in(back_end: &str) -> Option<[(&'static str, String); 2]> {
    static FOLDER: OnceLock<Option<PathBuf>> = OnceLock::new();
    let folder = FOLDER.get_or_init(build).as_ref()?.to_str().unwrap();
    let path = format!(
        "{folder}:{}",
        std::env::var("LD_LIBRARY_PATH").unwrap_or_default()
    );
    Some([
        ("STAND_IN_VENDOR", back_end.into()),
        ("LD_LIBRARY_PATH", path),
    ])
}

/// Builds the stand-in, once for each state of its source.
fn build() -> Option<PathBuf> {
    let source = in_repository("tests/stand-in").canonicalize().unwrap();
    let files = files_in(&source);
    let name = format!("stand-in-{:x}", fingerprint(&source, &files));
    let folder = tool("cuda")?.canonicalize().unwrap().with_file_name(name);
    if !folder.join("stand-in.so").exists() {
        compile_stand_in(&source, &files, &folder);
    }
    Some(folder)
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    let mut files: Vec<PathBuf> = paths.filter(|path| path.is_file()).collect();
    files.sort();
    files
}

/// A hash of all that the stand-in's build depends on.
fn fingerprint(source: &Path, files: &[PathBuf]) -> u64 {
    let texts: Vec<Vec<u8>> = files
        .iter()
        .map(|file| std::fs::read(file).unwrap())
        .collect();
    let mut hasher = DefaultHasher::new();
    source.hash(&mut hasher);
    std::env::var_os("ROCM_PATH").hash(&mut hasher);
    texts.hash(&mut hasher);
    LIBRARY_NAMES.hash(&mut hasher);
    hasher.finish()
}

fn stand_in_compiler(source: &Path, folder: &Path) -> Command {
    let mut command = compiler().unwrap();
    command
        .args(["-O2", "-march=native", "-fopenmp-simd", "-fPIC"])
        .args(["-Wall", "-Werror"])
        .arg(format!("-DSTAND_IN_FOLDER={source:?}"))
        .arg(format!("-DKERNEL_CACHE={folder:?}"))
        .current_dir(folder);
    command
}

fn compile_stand_in(source: &Path, files: &[PathBuf], folder: &Path) {
    std::fs::create_dir_all(folder).unwrap();
    // The BLAS library is compiled twice, once for each vendor.
    let mut amd_blas = stand_in_compiler(source, folder);
    amd_blas.args(["-DAMD", "-c", "-o", "amd.o"]);
    succeed(amd_blas.arg(source.join("blas.cpp")));

    let mut library = stand_in_compiler(source, folder);
    library.args(["-shared", "-o", "new.so", "amd.o"]);
    for file in files {
        if file.extension().is_some_and(|extension| extension == "cpp") {
            library.arg(file);
        }
    }
    succeed(&mut library);
    for name in LIBRARY_NAMES {
        // A build that was cut short may have made the link already.
        let _ = std::os::unix::fs::symlink("stand-in.so", folder.join(name));
    }
    // The library gets its name last, because that marks the build as whole.
    std::fs::rename(folder.join("new.so"), folder.join("stand-in.so")).unwrap();
}

/// Runs `work` where NVRTC and hipRTC can be found: in a new process, which runs the test of this
/// name again.
pub fn with_real_compilers(test: &str, work: impl FnOnce()) {
    if std::env::var_os("WITH_REAL_COMPILERS").is_some() {
        work();
        return;
    }
    let (Some(cuda), Some(rocm)) = (tool("cuda"), tool("rocm")) else {
        return;
    };
    let mut command = Command::new(std::env::current_exe().unwrap());
    // NVRTC is found off the loader's path, as in a toolkit's folder. ROCm's libraries need their
    // own C++ library.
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

/// The instructions of each kernel in NVIDIA's machine code, by the kernel's name. Each has its
/// address. It is empty if the disassembler is missing.
pub fn disassemble(image: &[u8]) -> BTreeMap<String, Vec<(u64, String)>> {
    let mut kernels = BTreeMap::new();
    let Some(tools) = tool("disassembler/bin") else {
        return kernels;
    };
    let folder = crate::folder();
    let file = folder.path().join("kernels.cubin");
    std::fs::write(&file, image).unwrap();
    let mut command = Command::new(tools.join("cuobjdump"));
    let output = command.env("PATH", &tools).arg("-sass").arg(file).output();
    let text = String::from_utf8(output.unwrap().stdout).unwrap();
    for listing in text.split("Function : ").skip(1) {
        let mut instructions = Vec::new();
        // A line is `/*0a30*/ INSTRUCTION ; /* its bits */`.
        for line in listing.lines() {
            if let Some((address, rest)) = line.trim().split_once("*/")
                && let Ok(address) = u64::from_str_radix(&address[2..], 16)
                && let Some((instruction, _bits)) = rest.split_once(';')
            {
                instructions.push((address, instruction.trim().to_owned()));
            }
        }
        let name = listing.lines().next().unwrap().trim();
        kernels.insert(name.to_owned(), instructions);
    }
    assert!(!kernels.is_empty(), "{text}");
    kernels
}

/// Asserts that no kernel of either vendor's machine code spills registers to memory.
pub fn assert_no_spills(image: &[u8]) {
    // AMD's code object describes each kernel in MessagePack, where a small number is one byte.
    let key = b".vgpr_spill_count";
    let counts = image
        .windows(key.len() + 1)
        .filter(|bytes| bytes.starts_with(key));
    let counts: Vec<u8> = counts.map(|bytes| bytes[key.len()]).collect();
    if !counts.is_empty() {
        assert!(counts.iter().all(|&count| count == 0), "{counts:?}");
        return;
    }
    for (name, instructions) in disassemble(image) {
        assert!(!instructions.is_empty());
        for (_, instruction) in instructions {
            let mut words = instruction.split([' ', '.']);
            let is_local = words.any(|word| word == "STL" || word == "LDL");
            assert!(!is_local, "{name}: {instruction}");
        }
    }
}
