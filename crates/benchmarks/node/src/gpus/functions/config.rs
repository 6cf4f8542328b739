//! SuperBench's description of one call to cuBLAS, as JSON, and the name that it gives the call.

use anyhow::{Context, Result, bail, ensure};
use gpu::{Call, Element, Function, Shape};
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// No size is greater, so that no product of them overflows.
const MOST: usize = 1 << 16;

/// One call, and the stem of its metrics' names.
pub struct Named {
    pub name: String,
    pub call: Call,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys {
    name: String,
    m: usize,
    n: usize,
    k: usize,
    transa: u8,
    transb: u8,
    #[serde(rename = "batchCount")]
    batch: Option<usize>,
    datatype: Option<String>,
    #[serde(default)]
    use_tensor_core: bool,
}

/// The calls that SuperBench makes by default, which are those of some common models.
pub fn defaults() -> Vec<Value> {
    let plain = |name: &str, [m, n, k]: [u32; 3], [transa, transb]: [u8; 2]| json!({"name": name, "m": m, "n": n, "k": k, "transa": transa, "transb": transb});
    let batched = |mut call: Value, count: u32| {
        call["batchCount"] = json!(count);
        call
    };
    let typed = |mut call: Value, datatype: &str, uses_tensor_cores: bool| {
        call["datatype"] = json!(datatype);
        call["use_tensor_core"] = json!(uses_tensor_cores);
        call
    };
    let mut calls = Vec::new();
    for [m, n] in [
        [512, 512],
        [2048, 512],
        [512, 2048],
        [640, 1280],
        [896, 1792],
    ] {
        calls.push(plain("cublasCgemm", [m, n, 32], [1, 0]));
    }
    for (m, k, transposed) in [
        (64, 3, [0, 1]),
        (64, 64, [1, 0]),
        (128, 128, [0, 1]),
        (128, 64, [0, 1]),
        (64, 128, [0, 1]),
    ] {
        calls.push(batched(
            plain("cublasCgemm3mStridedBatched", [m, 32, k], transposed),
            544,
        ));
    }
    for shape in [[224, 224, 64], [64, 224, 224]] {
        let call = batched(plain("cublasGemmStridedBatchedEx", shape, [0, 0]), 160);
        calls.push(typed(call, "half", true));
    }
    for (shape, transa, datatype, uses_tensor_cores) in [
        ([4000, 224, 1000], 0, "float", false),
        ([4000, 224, 1000], 1, "half", true),
        ([1000, 224, 4000], 0, "half", false),
        ([1000, 224, 4000], 0, "float", false),
    ] {
        calls.push(typed(
            plain("cublasGemmEx", shape, [transa, 0]),
            datatype,
            uses_tensor_cores,
        ));
    }
    calls.push(plain("cublasSgemm", [1024, 7168, 1024], [1, 0]));
    for count in [512, 160] {
        calls.push(batched(
            plain("cublasSgemmStridedBatched", [64, 224, 224], [0, 0]),
            count,
        ));
    }
    calls
}

/// Reads one item of `config_json_str`, which may still have a shell's quotes.
pub fn parse(text: &str) -> Result<Named> {
    let read = || from_json(&serde_json::from_str(text.trim_matches('\''))?);
    read().with_context(|| format!("config_json_str {text}"))
}

pub fn from_json(config: &Value) -> Result<Named> {
    let keys = Keys::deserialize(config)?;
    // SuperBench adds the product to C in three of them.
    let (function, beta) = match keys.name.as_str() {
        "cublasSgemm" => (Function::Sgemm, 1.0),
        "cublasCgemm" => (Function::Cgemm, 0.0),
        "cublasGemmEx" => (Function::GemmEx, 0.0),
        "cublasSgemmStridedBatched" => (Function::SgemmStridedBatched, 1.0),
        "cublasCgemm3mStridedBatched" => (Function::Cgemm3mStridedBatched, 0.0),
        "cublasGemmStridedBatchedEx" => (Function::GemmStridedBatchedEx, 1.0),
        other => bail!("{other} is not one of the six functions that the manual lists"),
    };
    let element = match keys.datatype.as_deref() {
        _ if !keys.name.ends_with("Ex") => Element::F32,
        Some("float") => Element::F32,
        Some("half") => Element::F16,
        _ => bail!("{} needs a datatype of float or half", keys.name),
    };
    let batch = match keys.batch {
        Some(count) if keys.name.contains("Batched") => count,
        _ => 1,
    };
    let Keys { m, n, k, .. } = keys;
    let are_in_range = [m, n, k, batch]
        .iter()
        .all(|size| (1..=MOST).contains(size));
    ensure!(
        are_in_range,
        "m, n, k and batchCount must be from 1 to {MOST}"
    );
    let call = Call {
        function,
        shape: Shape { m, n, k },
        batch,
        transposes_a: keys.transa != 0,
        transposes_b: keys.transb != 0,
        beta,
        element,
        uses_tensor_cores: keys.use_tensor_core,
    };

    // The function comes first, and then the other keys in alphabetical order.
    let mut name = format!("name_{}", keys.name);
    for (key, value) in BTreeMap::<String, Value>::deserialize(config)? {
        if key != "name" {
            name += &format!("_{key}_{}", record::plain(&value));
        }
    }
    Ok(Named {
        name: name.to_lowercase(),
        call,
    })
}

#[cfg(test)]
#[test]
fn the_default_calls_have_superbenchs_names() {
    let names: Vec<String> = defaults()
        .iter()
        .map(|call| from_json(call).unwrap().name)
        .collect();
    assert_eq!(names.len(), 19);
    assert_eq!(
        names[0],
        "name_cublascgemm_k_32_m_512_n_512_transa_1_transb_0"
    );
    assert_eq!(
        names[10],
        "name_cublasgemmstridedbatchedex_batchcount_160_datatype_half_k_64_m_224_n_224_transa_0_\
         transb_0_use_tensor_core_true"
    );
}
