//! Runs the commands of the README and the guides on the test cluster, and holds their output
//! against what the page shows.
//!
//! In a `console` block, a command follows `$ `. Each line below it must be printed, in that order,
//! with any numbers; `...` stands for any text. `$ cat FILE` makes the file if it is not there.
//! `<!-- cluster: WORDS -->` is a command of `netns-cluster`. `GUIDES_BIN` names a folder of
//! programs to try, such as an unpacked tarball's.

use regex_lite::Regex;
use std::fs;
use std::path::{Path, PathBuf};
use testkit::cluster::Cluster;
use testkit::{Outcome, folder, in_repository, program};

enum Step {
    Change(String),
    Command { text: String, shown: Vec<String> },
}

fn steps(page: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    let mut is_in_console = false;
    for line in fs::read_to_string(in_repository(page)).unwrap().lines() {
        if line.starts_with("```") {
            is_in_console = line == "```console";
        } else if let Some(words) = line.strip_prefix("<!-- cluster: ") {
            steps.push(Step::Change(words.trim_end_matches(" -->").to_owned()));
        } else if !is_in_console {
            continue;
        } else if let Some(text) = line.strip_prefix("$ ") {
            steps.push(Step::Command {
                text: text.to_owned(),
                shown: Vec::new(),
            });
        } else if let Some(Step::Command { shown, .. }) = steps.last_mut() {
            shown.push(line.to_owned());
        }
    }
    steps
}

/// A line without its figures and padding. A number within a name, as in `n3`, stays.
fn masked(line: &str) -> String {
    let figure = Regex::new(r"\b\d[\d.,]*").unwrap();
    let line = figure.replace_all(line, "9");
    line.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn assert_shows(outcome: &Outcome, command: &str, shown: &[String]) {
    let mut printed = outcome.stdout.lines().map(masked);
    for line in shown.iter().filter(|line| *line != "...") {
        let pattern = regex_lite::escape(&masked(line)).replace(r"\.\.\.", ".*");
        let pattern = Regex::new(&format!("^{pattern}$")).unwrap();
        assert!(
            printed.any(|printed| pattern.is_match(&printed)),
            "`{command}` did not print `{line}`:\n{}",
            outcome.stdout
        );
    }
    // A verdict of failure gives 1, and the page then shows it.
    let is_expected = outcome.status == 0 || (outcome.status == 1 && !shown.is_empty());
    assert!(is_expected, "{command}: {outcome:?}");
}

fn follow(page: &str) {
    let Some(cluster) = Cluster::up("hosts=200mbit") else {
        return;
    };
    let folder = folder();
    for name in ["run_test_case.sh", "scripts"] {
        std::os::unix::fs::symlink(in_repository(name), folder.path().join(name)).unwrap();
    }
    let programs = std::env::var_os("GUIDES_BIN").map_or_else(|| program(""), PathBuf::from);
    let mut commands = 0;
    for step in steps(page) {
        match step {
            Step::Change(words) => cluster.change(&words),
            Step::Command { text, shown } => {
                if let Some(name) = text.strip_prefix("cat ")
                    && !folder.path().join(name).exists()
                {
                    fs::write(folder.path().join(name), shown.join("\n") + "\n").unwrap();
                }
                let script = format!("PATH=$SHAKEDOWN_BIN:$PATH; exec 2>&1; {text}");
                let mut command = cluster.command("inside");
                command.env("SHAKEDOWN_BIN", &programs);
                command.args(["timeout", "400", "bash", "-c", &script]);
                let outcome = Outcome::of(&mut command, folder.path());
                println!("$ {text}\n{}", outcome.stdout);
                assert_shows(&outcome, &text, &shown);
                commands += 1;
            }
        }
    }
    assert!(commands > 0, "{page} has no command");
}

#[test]
#[ignore = "it takes minutes; CI runs it"]
fn the_readme_names_a_fault() {
    follow("README.md");
}

#[test]
#[ignore = "it takes minutes; CI runs it"]
fn a_cluster_is_accepted() {
    follow("docs/guides/accept.md");
}

#[test]
#[ignore = "it takes minutes; CI runs it"]
fn a_bad_node_is_found_and_cleared() {
    follow("docs/guides/bad-node.md");
}

#[test]
#[ignore = "it takes minutes; CI runs it"]
fn alcfs_benchmarks_are_answered() {
    follow("docs/guides/alcf.md");
}

#[test]
#[ignore = "it takes minutes; CI runs it"]
fn sparkler_is_run() {
    follow("docs/guides/sparkler.md");
}

#[test]
#[ignore = "it takes minutes; CI runs it"]
fn osus_bandwidth_is_given() {
    follow("docs/guides/osu.md");
}

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let mut anchors = Vec::new();
    for line in fs::read_to_string(page).unwrap().lines() {
        if line.starts_with('#') {
            let mut anchor = line.trim_start_matches(['#', ' ']).to_lowercase();
            anchor.retain(|letter| letter.is_alphanumeric() || " -_".contains(letter));
            anchors.push(anchor.replace(' ', "-"));
        }
    }
    anchors
}

#[test]
fn every_link_of_the_manual_leads_somewhere() {
    let mut pages = vec![
        in_repository("README.md"),
        in_repository("docs/glossary.md"),
    ];
    for group in ["guides", "benchmarks", "cluster", "results", "project"] {
        for file in fs::read_dir(in_repository("docs").join(group)).unwrap() {
            pages.push(file.unwrap().path());
        }
    }
    pages.retain(|page| page.extension().is_some_and(|ending| ending == "md"));
    let link = Regex::new(r"\]\(([^)#:]*)(?:#([^)]+))?\)").unwrap();
    let mut broken = Vec::new();
    for page in &pages {
        for found in link.captures_iter(&fs::read_to_string(page).unwrap()) {
            let target = match &found[1] {
                "" => page.clone(),
                path => page.with_file_name(path),
            };
            let has = |anchor: &str| anchors(&target).iter().any(|known| known == anchor);
            if !target.exists() || found.get(2).is_some_and(|anchor| !has(anchor.as_str())) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
