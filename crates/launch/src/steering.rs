//! The variables that keep a rank's MPI, and its NCCL, to one adapter.

use base::rails::{Adapter, Family};

/// It holds a `base::rails::Choice`, for `shakedown bind` and the programs that it starts.
pub const CHOICE_VARIABLE: &str = "SHAKEDOWN_ADAPTERS";
/// It tells a program the name of the adapter that it is kept to.
pub const ADAPTER_VARIABLE: &str = "SHAKEDOWN_ADAPTER";
/// Open MPI refuses each of these beside the setting that it is the opposite of.
pub const OPPOSITES: [(&str, &str); 2] = [
    ("OMPI_MCA_btl_tcp_if_include", "OMPI_MCA_btl_tcp_if_exclude"),
    (
        "OMPI_MCA_btl_openib_if_include",
        "OMPI_MCA_btl_openib_if_exclude",
    ),
];

/// What UCX, and Open MPI without it, take for an RDMA adapter.
pub fn for_verbs(name: &str) -> Vec<(&'static str, String)> {
    vec![
        ("UCX_NET_DEVICES", format!("{name}:1")),
        ("OMPI_MCA_btl_openib_if_include", name.to_owned()),
    ]
}

/// The variables for one of a node's several adapters.
pub fn variables(adapter: &Adapter) -> Vec<(&'static str, String)> {
    let name = &adapter.name;
    let mut variables = Vec::new();
    let mut set = |variable, value: &str| variables.push((variable, value.to_owned()));
    set(ADAPTER_VARIABLE, name);
    match adapter.family {
        Family::InfiniBand | Family::Roce => {
            for (variable, value) in for_verbs(name) {
                set(variable, &value);
            }
            for variable in [
                "FI_VERBS_DEVICE_NAME",
                "PSM3_NIC",
                "MV2_IBA_HCA",
                "MVP_IBA_HCA",
            ] {
                set(variable, name);
            }
            // Without the first sign, NCCL would take mlx5_1 to mean mlx5_10 too.
            set("NCCL_IB_HCA", &format!("={name}:1"));
        }
        Family::Slingshot => set("FI_CXI_DEVICE_NAME", name),
        Family::Efa => set("FI_EFA_IFACE", name),
        Family::Ethernet => {
            set("UCX_NET_DEVICES", name);
            set("NCCL_SOCKET_IFNAME", &format!("={name}"));
        }
    }
    // An MPI that cannot use RDMA falls back on TCP.
    if let Some(interface) = &adapter.interface {
        for variable in [
            "OMPI_MCA_btl_tcp_if_include",
            "FI_TCP_IFACE",
            "FI_SOCKETS_IFACE",
            "MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE",
        ] {
            set(variable, interface);
        }
    }
    variables
}

/// A variable of this process that keeps an MPI on TCP, as `NAME=VALUE`.
pub fn setting_that_forces_tcp(environment: &crate::Environment) -> Option<String> {
    for name in [
        "OMPI_MCA_pml",
        "OMPI_MCA_btl",
        "UCX_TLS",
        "FI_PROVIDER",
        "I_MPI_OFI_PROVIDER",
    ] {
        if let Some(value) = environment.get(name)
            && !value.starts_with('^')
            && ["tcp", "sockets", "ob1"]
                .iter()
                .any(|word| value.contains(word))
        {
            return Some(format!("{name}={value}"));
        }
    }
    None
}
