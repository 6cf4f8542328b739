//! Documents as people write them.

use rand::{RngExt, SeedableRng, rngs::StdRng};
use yaml::Node;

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
    let own = document.keys(["empty", "base", "OWN"]).unwrap()[2].unwrap();
    let [n, trans, typo, more] = own.keys(["n", "trans", "typo", "more"]).unwrap();
    assert_eq!(
        (n.unwrap().integer(0..=9999), trans.unwrap().text()),
        (Ok(2000), Ok("N"))
    );
    assert!(typo.unwrap().boolean().unwrap() && more.is_none());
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
    assert!(
        parse("a: 1\nb: 2\na: 3\n")
            .unwrap_err()
            .starts_with("f.yaml:3: ")
    );
    assert!(parse("a: &a\n  b: *a\n").is_err());
    assert!(parse(&"[".repeat(100_000)).is_err());
    assert!(
        parse(&"# \n".repeat(400_000))
            .unwrap_err()
            .contains("limit of 1 MiB")
    );
}

#[test]
fn alias_bombs_are_refused() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
    let deep = "a0: &a0 x\n".to_owned() + &(1..12).map(level).collect::<String>();
    let wide = format!(
        "a: &a {}\nb: [{}]\n",
        "x".repeat(500_000),
        "*a,".repeat(20_000)
    );
    let merge = |n: usize| {
        format!(
            "m{n}: &m{n} {{<<: [{}]}}\n",
            format!("*m{},", n - 1).repeat(9)
        )
    };
    let merged = "m0: &m0 {a: 1}\n".to_owned() + &(1..12).map(merge).collect::<String>();
    for bomb in [deep, wide, merged] {
        assert!(
            parse(&bomb).unwrap_err().contains("past a limit"),
            "{:?}",
            parse(&bomb).unwrap_err()
        );
    }
}

#[test]
fn a_damaged_document_is_read_or_refused_by_name() {
    let mut rng = StdRng::seed_from_u64(1);
    for _ in 0..5000 {
        let mut text: Vec<char> = MERGING.chars().collect();
        for _ in 0..3 {
            let at = rng.random_range(0..text.len());
            text[at] = "&*<:-[]{}\"\n\t é!|?"
                .chars()
                .nth(rng.random_range(0..17))
                .unwrap();
        }
        assert!(
            parse(&String::from_iter(text))
                .err()
                .is_none_or(|refusal| refusal.starts_with("f.yaml"))
        );
    }
}
