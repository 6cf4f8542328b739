// What SimGrid loads in place of a platform file. scripts/simulate sets the variables.
#include "machine.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <set>
#include <sstream>

void refuse(const std::string &message) {
    std::fprintf(stderr, "simulate: %s\n", message.c_str());
    std::_Exit(2);
}

namespace {

std::string setting(const char *name) {
    const char *value = std::getenv(name);
    return value ? value : "";
}

std::vector<std::string> words(const std::string &text) {
    std::istringstream stream(text);
    std::vector<std::string> all;
    for (std::string word; stream >> word;) all.push_back(word);
    return all;
}

// A fault is PART=FACTOR. A part is a host, a switch, HOST:ADAPTER, or A:B for the cables between
// two switches.
void plant(const Machine &machine, const std::string &fault, const LinkKind &kind) {
    size_t equals = fault.find('=');
    std::string part = fault.substr(0, equals);
    double factor = std::stod(fault.substr(equals + 1));
    bool is_found = false;
    for (const Cable &cable : machine.cables) {
        std::string adapter = cable.near;
        std::replace(adapter.begin(), adapter.end(), '+', ':');
        if (part != node_of(cable.near) && part != adapter && part != cable.far &&
            part != cable.near + ":" + cable.far && part != cable.far + ":" + cable.near) {
            continue;
        }
        is_found = true;
        // A cable that two faults cover runs at the worse of them.
        for (s4u::Link *link : {cable.outward, cable.back}) {
            link->set_bandwidth(std::min(link->get_bandwidth(), kind.bytes_per_second * factor));
        }
    }
    if (!is_found) refuse("--slow " + fault + ": the machine has no part " + part);
}

// One line for each rank.
void write_hosts(const Machine &machine, const std::string &path) {
    std::vector<std::string> listed = words(setting("SIMULATE_WITHOUT"));
    const std::set<std::string> absent(listed.begin(), listed.end());
    std::set<std::string> unknown = absent;
    int ranks_each = std::stoi(setting("SIMULATE_PPN"));
    std::ofstream file(path);
    for (const s4u::Host *host : machine.hosts) {
        std::string node = node_of(host->get_name());
        unknown.erase(node);
        if (absent.count(node)) continue;
        for (int rank = 0; rank < ranks_each; rank++) file << host->get_name() << '\n';
    }
    if (!unknown.empty()) refuse("--without: the machine has no host " + *unknown.begin());
    if (file.tellp() == 0) refuse("--without leaves no host");
}

}  // namespace

extern "C" void load_platform(const s4u::Engine &) {
    LinkKind kind{setting("SIMULATE_LINK"), std::stod(setting("SIMULATE_GBPS")) * 1e9 / 8,
                  std::stod(setting("SIMULATE_NANOSECONDS")) * 1e-9};
    Machine machine = build(setting("SIMULATE_SHAPE"), words(setting("SIMULATE_SWAP")), kind);
    for (const std::string &fault : words(setting("SIMULATE_SLOW"))) plant(machine, fault, kind);

    std::string folder = setting("SIMULATE_FOLDER");
    write_hosts(machine, folder + "/hosts");
    write_topology(machine, kind, folder + "/topology.txt");
    write_routes(machine, folder + "/routes.txt");
}
