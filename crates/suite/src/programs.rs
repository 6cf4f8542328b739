//! The MPI programs as benchmarks of a config. A parameter is the flag of the same name.

use nodebench::Parameter;
use nodebench::parameter::{Kind, choice, count, file, positive, switch, text};

/// An MPI program.
#[derive(Debug)]
pub struct Program {
    /// Its name in a config.
    pub name: &'static str,
    /// What it measures.
    pub about: &'static str,
    /// Its file, and the arguments that it always gets.
    pub command: &'static [&'static str],
    /// Its flags. One with a default here is always passed.
    pub parameters: &'static [&'static [Parameter]],
    /// The fewest nodes and ranks that it runs on.
    pub least: [usize; 2],
    /// Whether a rank runs threads, and so is not bound to a core.
    pub threaded: bool,
    /// About how long it takes.
    pub seconds: f64,
}

const SIZE_RANGE: Kind = Kind::Form(
    r"\d+([KMG](iB)?|B)?([:,]\d+([KMG](iB)?|B)?)*",
    "sizes such as 4K or 1:4M",
);

const DEADLINE: Parameter = positive("deadline", "", "seconds without progress that end the job");
const NETWORK: &[Parameter] = &[
    Parameter::new("sizes", SIZE_RANGE, "", "message sizes in bytes").list(),
    positive("iterations", "", "time exactly this many operations"),
    count("warmup", "", "untimed operations first"),
    Parameter::new("time", Kind::Number, "", "the most seconds for one case"),
    DEADLINE,
    choice("device", &["host", "gpu"], "", "where buffers live"),
    file("topology", "the interconnect; by default --topology"),
    file("placement", "the offeror's choices"),
];
const UNIDIRECTIONAL: Parameter = switch("unidirectional", "send one way only");
const EVERY_NODE: Parameter = switch("every_node", "take each node in turn as the reference");

const fn network(
    command: &'static [&'static str],
    about: &'static str,
    seconds: f64,
    parameters: &'static [&'static [Parameter]],
) -> Program {
    Program {
        name: command[0],
        about,
        command,
        parameters,
        least: [1, 2],
        threaded: false,
        seconds,
    }
}

const SEED: Parameter = count("seed", "", "chooses the rings and the congestors");
const CONGESTION: Program = Program {
    least: [2, 2],
    ..network(
        &["congestion"],
        "random rings, and the impact of congestion on them",
        18.0,
        &[NETWORK, &[SEED, switch("load", "measure under load")]],
    )
};

/// Every program.
pub const PROGRAMS: &[Program] = &[
    network(
        &["pingpong"],
        "latency within a node, and between the nearest and the farthest nodes",
        6.0,
        &[NETWORK],
    ),
    network(
        &["mmps"],
        "a node's message rate",
        5.0,
        &[
            NETWORK,
            &[
                positive("ppn", "", "the reference's ranks that take part"),
                positive("xnbors", "", "partners of each"),
                positive("window", "", "messages in flight"),
                EVERY_NODE,
            ],
        ],
    ),
    network(
        &["aggregate"],
        "all the bandwidth that one node can use",
        3.0,
        &[
            NETWORK,
            &[
                positive("partners", "", "partner ranks"),
                UNIDIRECTIONAL,
                EVERY_NODE,
            ],
        ],
    ),
    network(
        &["bisection"],
        "the bandwidth across the narrowest equal cut",
        3.0,
        &[NETWORK, &[UNIDIRECTIONAL]],
    ),
    network(
        &["collectives"],
        "the latency of barrier, broadcast and allreduce",
        10.0,
        &[
            NETWORK,
            &[
                choice(
                    "operations",
                    &[
                        "barrier",
                        "broadcast",
                        "allreduce",
                        "alltoall",
                        "allgather",
                        "reduce",
                        "reduce-scatter",
                    ],
                    "",
                    "the operations to time",
                )
                .list(),
                switch("strict", "fail when acceptance fails"),
            ],
        ],
    ),
    Program {
        least: [1, 1],
        threaded: true,
        ..network(
            &["sparkler"],
            "the rate of a 0/1 matrix product, on tensor cores or the CPU",
            6.0,
            &[&[
                positive("num_vector", "4000", "vectors"),
                positive("num_field", "90000", "fields"),
                positive("num_iterations", "1", "whole products"),
                choice("device", &["auto", "host", "gpu"], "", "where to compute"),
                text("method", "", "the kernel"),
                positive("threads", "", "threads for each rank on the CPU"),
                switch("dense", "also time random panels"),
                DEADLINE,
            ]],
        )
    },
    Program {
        least: [2, 2],
        ..network(
            &["linkscan"],
            "all pairs of nodes, and the hosts, switches and links to blame",
            5.0,
            &[
                NETWORK,
                &[
                    positive("rounds", "", "run only so many rounds"),
                    Parameter::new(
                        "tolerance",
                        Kind::Form(r"0?\.\d+|\d\d?(\.\d+)?%", "a share such as 15%"),
                        "",
                        "how far below its peers a pair is slow",
                    ),
                ],
            ],
        )
    },
    CONGESTION,
    Program {
        name: "gpcnet-network-test",
        about: "congestion, on a quiet network",
        parameters: &[NETWORK, &[SEED]],
        ..CONGESTION
    },
    Program {
        name: "gpcnet-network-load-test",
        about: "congestion, under load",
        command: &["congestion", "--load"],
        parameters: &[NETWORK, &[SEED]],
        least: [4, 4],
        ..CONGESTION
    },
];
