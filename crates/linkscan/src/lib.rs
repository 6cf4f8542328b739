//! The part of linkscan that needs no MPI: a scan's figures, and the hosts, switches and links that explain them.
//!
//! [`diagnose`] is a function of the figures, the graph, and a way to measure one pair again, so it is tested on
//! simulated machines of any size.

mod blame;
mod groups;
mod routes;
mod scan;

pub use blame::{Diagnosis, Peers, Suspect, diagnose};
pub use groups::Groups;
pub use scan::{Figures, Map, Scan};
