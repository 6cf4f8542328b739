// NVRTC or hipRTC, under the names that the including file gives. The "code" is the target, a line feed and the source.

static std::string &code_of(NAME(Program) program) { return *(std::string *)program; }

NAME(Result) NAME(CreateProgram)(NAME(Program) *program, const char *source, const char *, int headers, STRINGS, STRINGS) {
    RULE(headers == 0 && !strstr(source, "#include"));
    return *program = (NAME(Program)) new std::string(source), NAME(Result)();
}
NAME(Result) NAME(CompileProgram)(NAME(Program) program, int count, STRINGS options) {
    RULE(count >= 1 && !strcmp(options[0], "-std=c++17"));
    return code_of(program).insert(0, std::string(count > 1 ? options[1] : "") + "\n"), NAME(Result)();
}
NAME(Result) NAME(GetProgramLogSize)(NAME(Program), size_t *bytes) { return *bytes = 1, NAME(Result)(); }
NAME(Result) NAME(GetProgramLog)(NAME(Program), char *log) { return *log = 0, NAME(Result)(); }
NAME(Result) CODE(Size)(NAME(Program) program, size_t *bytes) { return *bytes = code_of(program).size() + 1, NAME(Result)(); }
NAME(Result) CODE()(NAME(Program) program, char *code) { return strcpy(code, code_of(program).c_str()), NAME(Result)(); }
NAME(Result) NAME(DestroyProgram)(NAME(Program) *program) { return delete &code_of(*program), NAME(Result)(); }
