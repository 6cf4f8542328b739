//! The rules for programs that sites run, each in the form of a config's own.

const ALL: [(&str, &str); 10] = [
    ("hpl", include_str!("../presets/hpl.yaml")),
    ("nvidia-hpl", include_str!("../presets/nvidia-hpl.yaml")),
    ("hpcc", include_str!("../presets/hpcc.yaml")),
    ("hpcg", include_str!("../presets/hpcg.yaml")),
    ("ior", include_str!("../presets/ior.yaml")),
    ("mdtest", include_str!("../presets/mdtest.yaml")),
    ("osu", include_str!("../presets/osu.yaml")),
    ("nccl-tests", include_str!("../presets/nccl-tests.yaml")),
    ("nvbandwidth", include_str!("../presets/nvbandwidth.yaml")),
    ("dcgmi", include_str!("../presets/dcgmi.yaml")),
];

/// The presets' names.
pub const NAMES: [&str; ALL.len()] = {
    let mut names = [""; ALL.len()];
    let mut index = 0;
    while index < ALL.len() {
        names[index] = ALL[index].0;
        index += 1;
    }
    names
};

/// The YAML of one of the [`NAMES`].
pub fn text(name: &str) -> &'static str {
    let found = ALL.iter().find(|(known, _)| *known == name);
    found.expect("the name was checked").1
}
