// The shapes. SimGrid builds and routes each; this file reads from its links' names what they join.
#include "machine.hpp"

#include <algorithm>
#include <cstdio>
#include <functional>
#include <regex>

namespace {

constexpr auto DUPLEX = s4u::Link::SharingPolicy::SPLITDUPLEX;
constexpr long MOST_HOSTS = 4096;
constexpr double FLOPS = 1e12;
// Between two ranks of one host.
constexpr double MEMORY_BYTES_PER_SECOND = 50e9;
constexpr double MEMORY_SECONDS = 100e-9;

using Coordinates = std::vector<unsigned long>;

std::string named(const char *prefix, long number) { return prefix + std::to_string(number); }

void limit_hosts(const std::vector<long> &factors) {
    long hosts = 1;
    for (long factor : factors) hosts = std::min(hosts * factor, MOST_HOSTS + 1);
    if (hosts > MOST_HOSTS) refuse("the limit is " + std::to_string(MOST_HOSTS) + " hosts");
}

s4u::Link *memory_link(s4u::NetZone *zone, long host) {
    return zone->create_link(named("memory", host), MEMORY_BYTES_PER_SECOND)
        ->set_latency(MEMORY_SECONDS)
        ->set_sharing_policy(s4u::Link::SharingPolicy::FATPIPE)
        ->seal();
}

// The name of the host at an end point.
using Namer = std::function<std::string(long)>;

std::string by_number(long id) { return named("n", id); }

// Puts one host at each end point of a topology.
s4u::ClusterCallbacks one_host_each(Machine &machine, const Namer &name = by_number) {
    auto host = [&machine, name](s4u::NetZone *zone, const Coordinates &, unsigned long id) {
        machine.hosts.push_back(zone->create_host(name(id), FLOPS)->seal());
        return std::make_pair(machine.hosts.back()->get_netpoint(), nullptr);
    };
    auto loopback = [](s4u::NetZone *zone, const Coordinates &, unsigned long id) {
        return memory_link(zone, id);
    };
    return s4u::ClusterCallbacks(host, loopback, {});
}

struct Ends {
    std::string near;
    std::string far;
};

// Adds a cable for each link whose name fits a pattern. `ends` gets the pattern's numbers.
void add_cables(Machine &machine, const std::string &pattern,
                const std::function<Ends(const std::vector<long> &)> &ends) {
    const std::regex outward(pattern + "_UP");
    for (s4u::Link *link : s4u::Engine::get_instance()->get_all_links()) {
        const std::string &name = link->get_name();
        std::smatch found;
        if (!std::regex_match(name, found, outward)) continue;
        std::vector<long> numbers;
        for (size_t group = 1; group < found.size(); group++) {
            numbers.push_back(std::stol(found[group]));
        }
        Ends joined = ends(numbers);
        s4u::Link *back = s4u::Link::by_name(name.substr(0, name.size() - 2) + "DOWN");
        machine.cables.push_back({joined.near, joined.far, link, back});
    }
}

// A switch of level i + 1 has down[i] children, and each of those has up[i] parents.
Machine fat_tree(const std::vector<unsigned> &down, const std::vector<unsigned> &up,
                 const LinkKind &kind, const Namer &host_name = by_number) {
    limit_hosts({down.begin(), down.end()});
    limit_hosts({up.begin(), up.end()});
    Machine machine;
    s4u::FatTreeParams shape(down.size(), down, up, std::vector<unsigned>(down.size(), 1));
    s4u::create_fatTree_zone("machine", nullptr, shape, one_host_each(machine, host_name),
                             kind.bytes_per_second, kind.seconds, DUPLEX)
        ->seal();

    // SimGrid numbers the links level by level from the hosts up. It numbers the switches in the
    // same order, downwards from twice the number of hosts.
    const char *prefixes[] = {"n", "l", "s", "c"};
    std::vector<long> widths = {long(machine.hosts.size())};
    for (size_t level = 0; level < down.size(); level++) {
        widths.push_back(widths[level] / down[level] * up[level]);
    }
    auto name = [&](size_t level, long id) {
        if (level == 0) return host_name(id);
        long number = 2 * widths[0] - 1 - id;
        for (size_t lower = 1; lower < level; lower++) number -= widths[lower];
        return named(prefixes[level], number);
    };
    add_cables(machine, R"(link_from_(-?\d+)_(-?\d+)_(\d+))", [&](const auto &numbers) {
        size_t level = 0;
        for (long link = numbers[2]; link >= widths[level] * up[level]; level++) {
            link -= widths[level] * up[level];
        }
        return Ends{name(level, numbers[0]), name(level + 1, numbers[1])};
    });
    return machine;
}

// A unit of nodes has a leaf for each rail, and every leaf has a cable to every spine.
Machine rail_optimised(unsigned units, unsigned nodes, unsigned rails, unsigned spines,
                       const std::vector<std::string> &swaps, const LinkKind &kind) {
    limit_hosts({units, nodes, rails});
    std::vector<std::string> names;
    for (long id = 0; id < units * nodes * rails; id++) {
        long leaf = id / nodes;
        names.push_back(named("n", leaf / rails * nodes + id % nodes) + named("+mlx5_", leaf % rails));
    }
    for (const std::string &swap : swaps) {
        size_t colon = swap.find(':'), comma = swap.find(',');
        auto find = [&](const std::string &adapter) {
            auto found = std::find(names.begin(), names.end(), swap.substr(0, colon) + "+" + adapter);
            if (found == names.end()) refuse("--swap " + swap + ": the machine has no such adapter");
            return found;
        };
        std::iter_swap(find(swap.substr(colon + 1, comma - colon - 1)), find(swap.substr(comma + 1)));
    }
    Machine machine = fat_tree({nodes, units * rails}, {1, spines}, kind,
                               [&](long id) { return names[id]; });
    // A launcher would start the ranks node by node.
    auto order = [](const s4u::Host *host) {
        const std::string &name = host->get_name();
        return std::make_pair(std::stol(name.substr(1)), std::stol(name.substr(name.find('_') + 1)));
    };
    std::sort(machine.hosts.begin(), machine.hosts.end(),
              [&](const s4u::Host *a, const s4u::Host *b) { return order(a) < order(b); });
    return machine;
}

// The routers of a group are cabled all to all, and one cable joins every two groups.
Machine dragonfly(unsigned groups, unsigned routers, unsigned hosts, const LinkKind &kind) {
    limit_hosts({groups, routers, hosts});
    if (groups > routers) refuse("SimGrid's dragonfly has no more GROUPS than ROUTERS");
    Machine machine;
    s4u::DragonflyParams shape({groups, 1}, {1, 1}, {routers, 1}, hosts);
    s4u::create_dragonfly_zone("machine", nullptr, shape, one_host_each(machine),
                               kind.bytes_per_second, kind.seconds, DUPLEX)
        ->seal();

    add_cables(machine, R"(local_link_from_router_(\d+)_to_node_(\d+)_\d+)", [&](const auto &n) {
        return Ends{named("n", n[0] * hosts + n[1]), named("r", n[0])};
    });
    // These links are numbered group by group, after the hosts'.
    add_cables(machine, R"(green_link_.*_routers_(\d+)_and_(\d+)_(\d+))", [&](const auto &n) {
        long group = (n[2] - machine.hosts.size()) / (routers * (routers - 1) / 2);
        return Ends{named("r", group * routers + n[0]), named("r", group * routers + n[1])};
    });
    add_cables(machine, R"(blue_link_.*_routers_(\d+)_and_(\d+)_\d+)", [](const auto &n) {
        return Ends{named("r", n[0]), named("r", n[1])};
    });
    return machine;
}

// Each point of SimGrid's torus is a router here, with hosts on cables of their own.
Machine torus(const std::vector<long> &sizes, long hosts, const LinkKind &kind) {
    std::vector<long> factors = sizes;
    factors.push_back(hosts);
    limit_hosts(factors);
    if (*std::min_element(sizes.begin(), sizes.end()) < 2) refuse("a torus's sides are 2 or more");
    Machine machine;
    auto point = [&](s4u::NetZone *whole, const Coordinates &, unsigned long id) {
        s4u::NetZone *zone = s4u::create_star_zone(named("point", id));
        zone->set_parent(whole);
        for (long number = id * hosts; number < long(id + 1) * hosts; number++) {
            machine.hosts.push_back(zone->create_host(named("n", number), FLOPS)->seal());
            auto *host = machine.hosts.back()->get_netpoint();
            auto *cable = zone->create_split_duplex_link(named("cable", number), kind.bytes_per_second)
                              ->set_latency(kind.seconds)
                              ->seal();
            zone->add_route(host, nullptr, nullptr, nullptr,
                            {{cable, s4u::LinkInRoute::Direction::UP}}, true);
            zone->add_route(host, host, nullptr, nullptr,
                            {s4u::LinkInRoute(memory_link(zone, number))}, false);
        }
        auto *router = zone->create_router(named("r", id));
        zone->seal();
        return std::make_pair(zone->get_netpoint(), router);
    };
    s4u::create_torus_zone("machine", nullptr, {sizes.begin(), sizes.end()},
                           s4u::ClusterCallbacks(point), kind.bytes_per_second, kind.seconds, DUPLEX)
        ->seal();

    add_cables(machine, R"(cable(\d+))", [&](const auto &numbers) {
        return Ends{named("n", numbers[0]), named("r", numbers[0] / hosts)};
    });
    add_cables(machine, R"(machine_link_from_(\d+)_to_(\d+))", [](const auto &numbers) {
        return Ends{named("r", numbers[0]), named("r", numbers[1])};
    });
    return machine;
}

}  // namespace

Machine build(const std::string &shape, const std::vector<std::string> &swaps, const LinkKind &kind) {
    const std::string number = "[1-9][0-9]{0,3}";
    auto is = [&](const std::string &form) {
        return std::regex_match(shape, std::regex(std::regex_replace(form, std::regex("N"), number)));
    };
    std::vector<unsigned> n;
    const std::regex digits("[0-9]{1,4}");
    for (std::sregex_iterator found(shape.begin(), shape.end(), digits), end; found != end; ++found) {
        n.push_back(std::stoi(found->str()));
    }

    if (is("rails:N,N,N,N")) return rail_optimised(n[0], n[1], n[2], n[3], swaps, kind);
    if (!swaps.empty()) refuse("--swap needs the shape rails");
    if (is("fat-tree:N,N,N")) return fat_tree({n[1], n[0]}, {1, n[2]}, kind);
    if (is("three-level:N,N,N,N,N")) return fat_tree({n[2], n[1], n[0]}, {1, n[3], n[4]}, kind);
    if (is("dragonfly:N,N,N")) return dragonfly(n[0], n[1], n[2], kind);
    if (is("torus:N(xN)*,N")) return torus({n.begin(), n.end() - 1}, n.back(), kind);
    refuse("'" + shape + "' is no shape; --help lists them");
}
