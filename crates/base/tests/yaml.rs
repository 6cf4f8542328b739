//! Documents as people write them.

use base::yaml::Node;
use rand::{RngExt, SeedableRng, rngs::StdRng};

fn parse(text: &str) -> Result<Node, String> {
    Node::parse(text, "f.yaml".as_ref()).map_err(|error| error.to_string())
}

const MERGING: &str = "\
empty: &empty
base: &base
  n: 1
  trans: N
  typo: yes
own:
  n: 2_000
  <<: *base
  more: *empty
";

#[test]
fn own_keys_win_over_merged_ones_which_keep_their_lines() {
    let document = parse(MERGING).unwrap();
    let [_, _, own] = document.keys(["empty", "base", "OWN"]).unwrap();
    let own = own.unwrap();
    let [n, trans, typo, more] = own.keys(["n", "trans", "typo", "more"]).unwrap();
    assert_eq!(n.unwrap().integer(0..=9999), Ok(2000));
    assert_eq!(trans.unwrap().text(), Ok("N"));
    assert_eq!(typo.unwrap().boolean(), Ok(true));
    assert!(more.is_none());
    let refusal = own
        .keys(["n", "trans", "type", "more"])
        .unwrap_err()
        .to_string();
    assert_eq!(
        refusal,
        r#"f.yaml:5: unknown key "typo"; the nearest is "type""#
    );
}

#[test]
fn bad_documents_are_refused_with_their_line() {
    assert_eq!(
        parse("a: 1\nb: [*c, 2]\n").unwrap_err(),
        "f.yaml:2: the alias *c has no anchor before it"
    );
    let repeated_key = parse("a: 1\nb: 2\na: 3\n").unwrap_err();
    assert!(repeated_key.starts_with("f.yaml:3: "), "{repeated_key}");
    assert!(parse("a: &a\n  b: *a\n").is_err());
    assert!(parse(&"[".repeat(100_000)).is_err());
    let too_large = parse(&"# \n".repeat(400_000)).unwrap_err();
    assert!(too_large.contains("limit of 1 MiB"), "{too_large}");
}

#[test]
fn alias_bombs_are_refused() {
    // Each level of these two holds the level before it nine times.
    let mut deep = "a0: &a0 x\n".to_owned();
    let mut merged = "m0: &m0 {a: 1}\n".to_owned();
    for level in 1..12 {
        let lists = format!("*a{},", level - 1).repeat(9);
        deep += &format!("a{level}: &a{level} [{lists}]\n");
        let mappings = format!("*m{},", level - 1).repeat(9);
        merged += &format!("m{level}: &m{level} {{<<: [{mappings}]}}\n");
    }
    let wide = format!(
        "a: &a {}\nb: [{}]\n",
        "x".repeat(500_000),
        "*a,".repeat(20_000)
    );
    for bomb in [deep, wide, merged] {
        let refusal = parse(&bomb).unwrap_err();
        assert!(refusal.contains("past a limit"), "{refusal}");
    }
}

#[test]
fn a_damaged_document_is_read_or_refused_by_name() {
    let mut rng = StdRng::seed_from_u64(1);
    let noise: Vec<char> = "&*<:-[]{}\"\n\t é!|?".chars().collect();
    for _ in 0..5000 {
        let mut text: Vec<char> = MERGING.chars().collect();
        for _ in 0..3 {
            let at = rng.random_range(0..text.len());
            text[at] = noise[rng.random_range(0..noise.len())];
        }
        let text: String = text.into_iter().collect();
        if let Err(refusal) = parse(&text) {
            assert!(refusal.starts_with("f.yaml"), "{refusal}");
        }
    }
}
