//! libFuzzer's way in. `PARSER` names the parser.

#![no_main]

static PARSER: std::sync::LazyLock<String> =
    std::sync::LazyLock::new(|| std::env::var("PARSER").expect("PARSER"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    fuzz::check(&PARSER, &String::from_utf8_lossy(bytes));
});
