// Runs kernels from their source: it is rewritten for threads.h, compiled by the host's compiler, and loaded.
#include <dlfcn.h>
#include <unistd.h>

#include <fstream>
#include <map>
#include <regex>

#include "device.h"

namespace stand_in {

struct Function {
    // Takes the arguments now, and returns the work.
    std::function<void()> (*bind)(unsigned blocks, unsigned threads, unsigned shared_bytes, void **arguments);
    unsigned shared_limit = 48 << 10;
};

// `asm volatile("text" : outputs : inputs)` becomes `ptx("text", {operands})`, so the text and the order are tested too.
static std::string for_the_host(std::string source) {
    const std::regex statement(R"re(asm volatile\(((?:\s*"[^"]*")+)([^;]*)\);)re"), operand(R"re("[=+]?[rln]"\(([^()]*)\))re");
    std::string rewritten = "#include \"threads.h\"\n";
    for (std::smatch found; std::regex_search(source, found, statement); source = found.suffix()) {
        const std::string operands = found[2];
        rewritten += found.prefix().str() + "ptx(" + found[1].str() + ", {";
        for (std::sregex_iterator each(operands.begin(), operands.end(), operand), end; each != end; ++each)
            rewritten += "Operand(" + (*each)[1].str() + "), ";
        rewritten += "});";
    }
    rewritten = std::regex_replace(rewritten + source, std::regex(R"(extern __shared__ (\w+) (\w+)\[\];)"), "$1 *$2 = ($1 *)dynamic_shared;");
    const std::regex kernel(R"(__global__ void\s+(?:__launch_bounds__\([^)]*\)\s+)?(\w+)\()");
    std::string exports;
    for (std::sregex_iterator each(rewritten.begin(), rewritten.end(), kernel), end; each != end; ++each)
        exports += "EXPORT(" + (*each)[1].str() + ")\n";
    return rewritten + exports;
}

void *load_module(const void *image, const std::string &target) {
    const std::string text = (const char *)image;
    RULE(current >= 0 && text.substr(0, text.find('\n')) == target);
    const std::string source = text.substr(text.find('\n') + 1);
    const std::string library = std::string(KERNEL_CACHE "/") + std::to_string(std::hash<std::string>()(source)) + ".so";
    if (access(library.c_str(), R_OK) != 0) {
        const std::string own = library + std::to_string(getpid());
        std::ofstream(own + ".cpp") << for_the_host(source);
        // A fortified longjmp refuses to change stacks.
        const std::string command = "LD_PRELOAD= c++ -std=c++17 -O1 -march=native -ffp-contract=off "
                                    "-U_FORTIFY_SOURCE -shared -fPIC -I'" STAND_IN_FOLDER "' -o '" + own + "' '" + own + ".cpp' "
                                    "'" KERNEL_CACHE "/stand-in.so'";
        RULE(system(command.c_str()) == 0 && rename(own.c_str(), library.c_str()) == 0);
    }
    void *module = dlopen(library.c_str(), RTLD_NOW);
    RULE(module);
    return module;
}

Function *find_function(void *module, const char *name) {
    void *bind = dlsym(module, (std::string("bind_") + name).c_str());
    RULE(bind);
    return new Function{*(decltype(Function::bind) *)bind};
}

void allow_shared(void *function, unsigned bytes) {
    // The least that a GPU of compute capability 8 has.
    RULE(bytes <= 99 << 10);
    ((Function *)function)->shared_limit = bytes;
}

void launch(void *function, unsigned blocks, unsigned threads, unsigned shared_bytes, void **arguments, void *stream) {
    RULE(blocks > 0 && threads > 0 && threads <= 1024 && shared_bytes <= ((Function *)function)->shared_limit);
    // A host thread launches only so fast. STAND_IN_LAUNCHES is the most kernels that may wait on all devices together.
    static long waiting;
    RULE(++waiting <= setting("STAND_IN_LAUNCHES", 1l << 40));
    const auto work = ((Function *)function)->bind(blocks, threads, shared_bytes, arguments);
    enqueue(stream, [=] { work(), spend(0.25), waiting--; });
}

}  // namespace stand_in
