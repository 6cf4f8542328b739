//! The files that a site would have of its machine.

use super::{Device, Machine};
use std::collections::BTreeMap;
use std::fmt::Write;

/// By device: its neighbours, in the order of its ports.
type Ports = BTreeMap<Device, Vec<Device>>;

fn guid(device: Device) -> usize {
    match device {
        Device::Host(number) => 0x10_0000 + number,
        Device::Leaf(number) => 0x20_0000 + number,
        Device::Spine(number) => 0x30_0000 + number,
        Device::Core(number) => 0x40_0000 + number,
    }
}

fn id(device: Device) -> String {
    let kind = if matches!(device, Device::Host(_)) {
        'H'
    } else {
        'S'
    };
    format!("{kind}-{:x}", guid(device))
}

fn port(ports: &Ports, device: Device, neighbor: Device) -> usize {
    1 + ports[&device].binary_search(&neighbor).unwrap()
}

impl Machine {
    fn ports(&self) -> Ports {
        let mut ports = Ports::new();
        for (lower, upper) in self.cables() {
            ports.entry(lower).or_default().push(upper);
            ports.entry(upper).or_default().push(lower);
        }
        ports
    }

    pub fn ibnetdiscover(&self) -> String {
        let ports = self.ports();
        let mut text = String::new();
        for (&device, neighbors) in &ports {
            let mut lid = String::new();
            let mut kind = "Switch";
            let mut description = device.to_string();
            if let Device::Host(host) = device {
                description = self.descriptions.get(&host).cloned().unwrap_or(description);
                lid = format!("lid {} lmc 0 ", host + 1);
                kind = "Ca";
            }
            writeln!(
                text,
                "{kind} {} \"{}\" # \"{description}\"",
                neighbors.len(),
                id(device)
            )
            .unwrap();
            for (number, &far) in (1..).zip(neighbors) {
                let far_port = port(&ports, far, device);
                let is_narrow = self.narrow.contains(&(device.min(far), device.max(far)));
                let lanes = if is_narrow { 1 } else { 4 };
                writeln!(
                    text,
                    "[{number}] \"{}\"[{far_port}] # {lid}\"{far}\" {lanes}xHDR",
                    id(far)
                )
                .unwrap();
            }
        }
        text
    }

    pub fn dump_fts(&self) -> String {
        let ports = self.ports();
        let mut text = String::new();
        for &device in ports.keys().skip(self.shape.all_hosts()) {
            writeln!(text, "Unicast lids of switch guid {:#x}", guid(device)).unwrap();
            for host in 0..self.shape.all_hosts() {
                let exit = port(&ports, device, self.next(self.tables_say, device, 0, host));
                writeln!(text, "{:#x} {exit}", host + 1).unwrap();
            }
        }
        text
    }

    /// As sites write it: each pod's spines are one switch, and so are the cores.
    pub fn topology_conf(&self) -> String {
        let shape = self.shape;
        let range =
            |number: usize, each: usize| format!("[{}-{}]", number * each, (number + 1) * each - 1);
        let mut text = String::new();
        for leaf in 0..shape.pods * shape.leaves {
            writeln!(
                text,
                "SwitchName=l{leaf} Nodes=n{}",
                range(leaf, shape.hosts)
            )
            .unwrap();
        }
        for pod in 0..shape.pods {
            writeln!(
                text,
                "SwitchName=pod{pod} Switches=l{}",
                range(pod, shape.leaves)
            )
            .unwrap();
        }
        if shape.pods > 1 {
            writeln!(text, "SwitchName=top Switches=pod{}", range(0, shape.pods)).unwrap();
        }
        text
    }
}
