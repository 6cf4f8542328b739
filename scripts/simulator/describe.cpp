// A simulated machine in the words of InfiniBand's tools.
#include "machine.hpp"

#include <algorithm>
#include <cstdio>
#include <map>

namespace {

struct Port {
    std::string far;
    int far_port;
    s4u::Link *outward;
};

struct Device {
    bool is_host;
    // It serves as the GUID too.
    int lid;
    // Port 1 is first.
    std::vector<Port> ports;
};

std::map<std::string, Device> devices_of(const Machine &machine) {
    // In the order of their numbers, with the hosts' cables first.
    auto order = [](const Cable &cable) {
        return std::make_tuple(cable.near[0] != 'n', cable.near[0], std::stoi(cable.near.substr(1)),
                               std::stoi(cable.far.substr(1)));
    };
    std::vector<Cable> cables = machine.cables;
    std::stable_sort(cables.begin(), cables.end(),
                     [&](const Cable &a, const Cable &b) { return order(a) < order(b); });

    std::map<std::string, Device> devices;
    for (const Cable &cable : cables) {
        for (const std::string &name : {cable.near, cable.far}) {
            devices.insert({name, Device{name[0] == 'n', int(devices.size()) + 1, {}}});
        }
        std::vector<Port> &near = devices[cable.near].ports;
        std::vector<Port> &far = devices[cable.far].ports;
        near.push_back({cable.far, int(far.size()) + 1, cable.outward});
        far.push_back({cable.near, int(near.size()), cable.back});
    }
    return devices;
}

// A host's node description, such as "n5 mlx5_3".
std::string description(const std::string &host) {
    size_t plus = host.find('+');
    return node_of(host) + " " + (plus == std::string::npos ? "HCA-1" : host.substr(plus + 1));
}

FILE *create(const std::string &path) {
    FILE *file = std::fopen(path.c_str(), "w");
    if (!file) refuse("cannot write " + path);
    return file;
}

void finish(FILE *file, const std::string &path) {
    if (std::ferror(file) || std::fclose(file)) refuse("cannot write " + path);
}

}  // namespace

void write_topology(const Machine &machine, const LinkKind &kind, const std::string &path) {
    const auto devices = devices_of(machine);
    FILE *file = create(path);
    for (const auto &[name, device] : devices) {
        if (device.is_host) {
            std::fprintf(file, "Ca\t1 \"H-%016x\"\t# \"%s\"\n", device.lid, description(name).c_str());
        } else {
            std::fprintf(file, "Switch\t%zu \"S-%016x\"\t# \"%s\" base port 0 lid %d lmc 0\n",
                         device.ports.size(), device.lid, name.c_str(), device.lid);
        }
        int number = 1;
        for (const Port &port : device.ports) {
            const Device &far = devices.at(port.far);
            std::fprintf(file, "[%d]\t\"%c-%016x\"[%d]\t# ", number++, far.is_host ? 'H' : 'S',
                         far.lid, port.far_port);
            if (device.is_host) std::fprintf(file, "lid %d lmc 0 ", device.lid);
            std::fprintf(file, "\"%s\" lid %d %s\n", port.far.c_str(), far.lid, kind.name.c_str());
        }
        std::fputs("\n", file);
    }
    finish(file, path);
}

void write_routes(const Machine &machine, const std::string &path) {
    const auto devices = devices_of(machine);
    struct Exit {
        std::string device;
        int port;
    };
    std::map<s4u::Link *, Exit> exits;
    for (const auto &[name, device] : devices) {
        for (size_t place = 0; place < device.ports.size(); place++) {
            exits[device.ports[place].outward] = {name, int(place) + 1};
        }
    }

    // Routes go by destination, so two hosts of each switch show them all.
    std::map<std::string, std::map<int, int>> tables;
    std::map<std::string, int> sources;
    for (s4u::Host *source : machine.hosts) {
        if (++sources[devices.at(source->get_name()).ports[0].far] > 2) continue;
        for (s4u::Host *destination : machine.hosts) {
            if (source == destination) continue;
            std::vector<s4u::Link *> route;
            double latency = 0;
            source->route_to(destination, route, &latency);
            for (size_t hop = 1; hop < route.size(); hop++) {
                const Exit &exit = exits.at(route[hop]);
                tables[exit.device][devices.at(destination->get_name()).lid] = exit.port;
            }
        }
    }

    FILE *file = create(path);
    for (const auto &[name, table] : tables) {
        int own = devices.at(name).lid;
        std::fprintf(file, "Unicast lids [0x0-0x%zx] of switch Lid %d guid 0x%016x (%s):\n",
                     devices.size(), own, own, name.c_str());
        for (const auto &[lid, port] : table) std::fprintf(file, "0x%04x %03d\n", lid, port);
        std::fprintf(file, "%zu valid lids dumped\n", table.size());
    }
    finish(file, path);
}
