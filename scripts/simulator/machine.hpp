// A simulated machine as its owner sees it: named hosts and switches, and the cables between them.
#pragma once

#include <simgrid/s4u.hpp>
#include <string>
#include <vector>

namespace s4u = simgrid::s4u;

// SimGrid models each direction of a cable as a link of its own.
struct Cable {
    std::string near;
    std::string far;
    s4u::Link *outward;  // from near to far
    s4u::Link *back;
};

struct Machine {
    // Hosts are n0, n1 and so on. SimGrid gives a host one cable, so on rails each adapter is a
    // host of its own, such as n5+mlx5_3.
    std::vector<s4u::Host *> hosts;
    // A host is the near end of its cable.
    std::vector<Cable> cables;
};

struct LinkKind {
    // As ibnetdiscover prints it, such as 4xHDR.
    std::string name;
    double bytes_per_second;
    double seconds;
};

// Builds a shape such as fat-tree:8,16,8 from SimGrid's own topologies, with their routing.
// A swap such as n5:mlx5_3,mlx5_4 plugs each of two adapters into the other's leaf.
Machine build(const std::string &shape, const std::vector<std::string> &swaps, const LinkKind &kind);

// The node of a host: n5 for n5+mlx5_3, and for n5.
inline std::string node_of(const std::string &host) { return host.substr(0, host.find('+')); }

// Writes what ibnetdiscover and dump_fts would print on that machine.
void write_topology(const Machine &machine, const LinkKind &kind, const std::string &path);
void write_routes(const Machine &machine, const std::string &path);

// Ends the process with status 2.
[[noreturn]] void refuse(const std::string &message);
