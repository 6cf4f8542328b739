//! Tells what a file looks like, for the message of a reader that it was not meant for.

use regex_lite::Regex;
use std::sync::LazyLock;

/// A kind of file that people have at hand on a cluster.
pub struct Kind {
    /// What a message calls it.
    pub name: &'static str,
    /// A command that gives its hosts in a form that is read, if there is one.
    pub to_hosts: Option<&'static str>,
    /// Whether it is one of the topology files that are read.
    pub is_topology: bool,
    /// What shows in its first lines. `^` matches at each, and `\A` only at the first.
    pattern: &'static str,
}

const FROM_ANSIBLE: Option<&str> = Some("ansible-inventory -i FILE --list --yaml");
const FROM_SLURM: Option<&str> = Some("sinfo --noheader --Node --format %N");

/// The first that matches is the answer.
const KINDS: &[Kind] = &[
    Kind {
        name: "binary data",
        to_hosts: None,
        is_topology: false,
        pattern: r"[\x00-\x08]",
    },
    Kind {
        name: "a script, such as a dynamic inventory",
        to_hosts: FROM_ANSIBLE,
        is_topology: false,
        pattern: r"\A#!\s*/",
    },
    Kind {
        name: "a file that ansible-vault has encrypted",
        to_hosts: Some("ansible-vault view FILE"),
        is_topology: false,
        pattern: r"\A\$ANSIBLE_VAULT",
    },
    Kind {
        name: "the settings of an inventory plugin",
        to_hosts: FROM_ANSIBLE,
        is_topology: false,
        pattern: r"^plugin:[ \t]+\S",
    },
    Kind {
        name: "the JSON of `ansible-inventory --list`",
        to_hosts: Some("ansible-inventory --list --yaml"),
        is_topology: false,
        pattern: r#""_meta"\s*:"#,
    },
    Kind {
        name: "ansible.cfg",
        to_hosts: Some("ansible-inventory --list --yaml"),
        is_topology: false,
        pattern: r"^\[(defaults|ssh_connection)\]\s+\w+\s*=",
    },
    Kind {
        name: "a SuperBench config",
        to_hosts: None,
        is_topology: false,
        pattern: r"^superbench:\s+(enable|benchmarks|var|monitor):",
    },
    Kind {
        name: "slurm.conf, or the output of `scontrol show`",
        to_hosts: FROM_SLURM,
        is_topology: false,
        pattern: r"^(NodeName|ClusterName|PartitionName|SlurmctldHost)\s*=",
    },
    Kind {
        name: "a topology of Slurm's",
        to_hosts: FROM_SLURM,
        is_topology: true,
        pattern: r"^(SwitchName|BlockName)\s*=|^- topology:",
    },
    Kind {
        name: "a table from sinfo or squeue",
        to_hosts: FROM_SLURM,
        is_topology: false,
        pattern: r"(?-i)^[A-Z_ \t]*\b(NODELIST|HOSTNAMES)\b",
    },
    Kind {
        name: "the output of pbsnodes",
        to_hosts: Some("pbsnodes -a | grep '^[[:alnum:]]'"),
        is_topology: false,
        pattern: r"^[ \t]+(Mom|ntype|state) = ",
    },
    Kind {
        name: "the output of ibhosts, ibswitches or ibnodes",
        to_hosts: None,
        is_topology: false,
        pattern: r"^(Ca|Switch)\s*: 0x\w+ ports ",
    },
    Kind {
        name: "the output of ibstat or ibv_devinfo",
        to_hosts: None,
        is_topology: false,
        pattern: r"^CA '\w+'|^hca_id:",
    },
    Kind {
        name: "InfiniBand's forwarding tables",
        to_hosts: None,
        is_topology: false,
        pattern: r"^Unicast lids ",
    },
    Kind {
        name: "a dump of an InfiniBand fabric",
        to_hosts: None,
        is_topology: true,
        pattern: r"^vendid=|\]\s*==\(|^(CA|SW) +\d+ +\d+ 0x",
    },
    Kind {
        name: "a dump of ibdiagnet's or OpenSM's",
        to_hosts: None,
        is_topology: false,
        pattern: r"^\{ (CA|SW)\S* Ports:|^START_NODES",
    },
    Kind {
        name: "the output of `nvidia-smi topo`",
        to_hosts: None,
        is_topology: false,
        pattern: r"(?-i)^\s*GPU0\s+(X|GPU1)\b",
    },
    Kind {
        name: "XML, such as hwloc's or NCCL's account of one node",
        to_hosts: None,
        is_topology: false,
        pattern: r"\A\s*<[?\w]",
    },
    Kind {
        name: "a drawing for Graphviz",
        to_hosts: None,
        is_topology: false,
        pattern: r"^(strict )?(di)?graph\b.*\{",
    },
    Kind {
        name: "ssh's config",
        to_hosts: Some("awk '$1 == \"Host\" && $2 !~ /[*?]/ {print $2}' FILE"),
        is_topology: false,
        pattern: r"^[ \t]*(HostName|IdentityFile|ProxyJump)[ \t]+[^\s=]+$",
    },
    Kind {
        name: "/etc/hosts",
        to_hosts: Some("awk '/^[0-9]/ && !/localhost/ {print $2}' FILE"),
        is_topology: false,
        pattern: r"^\d+(\.\d+){3}([ \t]+[a-z][\w.-]*)+[ \t]*$",
    },
    Kind {
        name: "a table with a heading",
        to_hosts: Some("tail -n +2 FILE | cut -d, -f1"),
        is_topology: false,
        pattern: r#"\A\s*([^\n,]*,)*"?(host|node)?[ _]?(name|host|node)"?,|\A\s*[^\n,]+,"?(host|node)?[ _]?(name|host|node)"?$"#,
    },
    Kind {
        name: "a column with a heading",
        to_hosts: Some("tail -n +2 FILE"),
        is_topology: false,
        pattern: r#"\A\s*"?((host|node)?[ _]?names?|hosts|nodes)"?[ \t]*$"#,
    },
    Kind {
        name: "a table of nodes with their states or addresses",
        to_hosts: Some("cut -d, -f1 FILE"),
        is_topology: false,
        pattern: r"\A\s*([a-z][\w.-]*, ?([a-z]+[*~#]?|\d+(\.\d+){3})(,.*)?\n\s*){2}",
    },
];

/// The kind of file that a text starts like, if it is one of those.
pub fn guess(text: &str) -> Option<&'static Kind> {
    static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
        let compile = |kind: &Kind| Regex::new(&format!("(?imR){}", kind.pattern));
        let patterns: Result<_, _> = KINDS.iter().map(compile).collect();
        patterns.expect("the patterns are valid")
    });
    let mut head = String::new();
    // An inventory's variables may have any names.
    let lines = text.lines().take_while(|line| !line.contains(":vars]"));
    for line in lines.take(100) {
        let is_comment = line.starts_with(['#', ';']) && !line.starts_with("#!");
        if !is_comment {
            head += &format!("{line:.200}\n");
        }
    }
    let index = PATTERNS.iter().position(|one| one.is_match(&head))?;
    Some(&KINDS[index])
}
