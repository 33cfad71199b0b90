"""Builds against the installed C API as existing SISCI programs do."""

import itertools
import re
import shlex
import unittest
from pathlib import Path

from installed_tree import InstalledTree

HERE = Path(__file__).resolve().parent
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
DIALECTS = [["gcc", "-xc", "-std=gnu89"], ["gcc", "-xc", "-std=c99"], ["gcc", "-xc", "-std=c17"],
            ["g++", "-xc++", "-std=c++11"]]
HEADERS = ["sisci_api.h", "sisci_types.h", "sisci_error.h", "dis_types.h", "sisci_demolib.h",
           "testlib.h"]

# SISCI's values: the first of each run, and the names that count up from it.
ERRORS = {
    0x900: "BUSY FLAG_NOT_IMPLEMENTED ILLEGAL_FLAG",
    0x904: "NOSPC API_NOSPC HW_NOSPC NOT_IMPLEMENTED",
    0x908: "ILLEGAL_ADAPTERNO NO_SUCH_ADAPTERNO TIMEOUT OUT_OF_RANGE",
    0x90C: "NO_SUCH_SEGMENT ILLEGAL_NODEID CONNECTION_REFUSED SEGMENT_NOT_CONNECTED",
    0x910: "SIZE_ALIGNMENT OFFSET_ALIGNMENT ILLEGAL_PARAMETER MAX_ENTRIES",
    0x914: "SEGMENT_NOT_PREPARED ILLEGAL_ADDRESS ILLEGAL_OPERATION ILLEGAL_QUERY",
    0x918: "SEGMENTID_USED SYSTEM CANCELLED NOT_CONNECTED",
    0x91C: "NOT_AVAILABLE INCONSISTENT_VERSIONS COND_INT_RACE_PROBLEM OVERFLOW",
    0x920: "NOT_INITIALIZED ACCESS NOT_SUPPORTED DEPRECATED DMA_NOT_AVAILABLE DMA_DISABLED",
    0xA00: "NO_SUCH_NODEID",
    0xA02: "NODE_NOT_RESPONDING",
    0xA04: "NO_REMOTE_LINK_ACCESS NO_LINK_ACCESS TRANSFER_FAILED",
    0xB00: "REMOTE_BUSY"}
ERRORS_OF_ANY_VALUE = "SEMAPHORE_COUNT_EXCEEDED IRQL_ILLEGAL LOCAL_BUSY ALL_BUSY NO_SUCH_FDID"
ALIASES = {"NO_SUCH_INTNO": "NO_SUCH_SEGMENT", "INTNO_USED": "SEGMENTID_USED",
           "EWOULD_BLOCK": "REMOTE_BUSY"}
ENUMERATIONS = [("SCI_CB_", 1, "CONNECT DISCONNECT NOT_OPERATIONAL OPERATIONAL LOST"),
                ("SCI_CALLBACK_", 1, "CANCEL CONTINUE"),
                ("SCI_DMAQUEUE_", 0, "IDLE GATHER POSTED DONE ABORTED ERROR"),
                ("SCI_SEQ_", 0, "OK RETRIABLE NOT_RETRIABLE PENDING"),
                ("SCI_DMA_TYPE_", 1, "DONTCARE ADAPTER GLOBAL SYSTEM TRANSPARENT"),
                *(("SCI_ERR_", 0x40000000 | first, names) for first, names in ERRORS.items())]
CONSTANTS = {"SCI_ERR_OK": 0, "SCI_ERR_MASK": 0x40000000, "SISCI_ERR_MASK": 0x40000000,
             "SCI_INFINITE_TIMEOUT": 0xFFFFFFFF, "SCI_DMA_CHANNEL_ID_DONTCARE": 0xFFFFFFFF,
             "DIS_BROADCAST_NODEID_GROUP_ALL": 252, "DIS_DMA_MAX_VECLEN": 256,
             "sizeof(dis_dma_vec_t)": 16, "sizeof(sci_ioaddr_t)": 8, "sizeof(sci_address_t)": 8}
PROGRAMS_OWN_NAMES = ("NO_FLAGS NO_CALLBACK NO_ARG NO_OFFSET SCI_NO_FLAGS SCI_NO_CALLBACK "
                      "TRUE FALSE boolean").split()


def including(*headers):
    return "".join(f'#include "{header}"\n' for header in headers)


class CPackage(InstalledTree):
    def assert_compile(self, *sources, flags=()):
        files = [self.scratch / f"source{number}.c" for number in range(len(sources))]
        for file, source in zip(files, sources):
            file.write_text(source)
        for dialect in DIALECTS:
            self.call(*dialect, *STRICT, *flags, "-fsyntax-only", "-I", self.prefix / "include",
                      *files)

    def assert_loopback_works(self, *compiler_and_flags):
        compiler, *flags = compiler_and_flags
        self.call(compiler, *STRICT, HERE / "c/loopback.c", *flags, "-o", "loopback")
        self.start_cluster()
        self.assertEqual(self.call("./loopback"), "through the cluster\n")

    def test_each_header_compiles_alone_twice_and_after_each_other_in_each_dialect(self):
        alone = [including(file.name) for file in (self.prefix / "include").glob("*.h")]
        pairs = [including(*pair) for pair in itertools.product(HEADERS, repeat=2)]
        for flags in [], ["-D_REENTRANT"]:
            self.assert_compile(*alone, *pairs, flags=flags)

    def test_headers_bring_what_programs_expect_of_them(self):
        self.assert_compile(
            including("sisci_api.h") + "dis_dma_vec_t vector[DIS_DMA_MAX_VECLEN];\n"
            "size_t size = offsetof(dis_dma_vec_t, flags);\n"
            "struct sci_map* map = (sci_map_t)NULL;\n",
            including("sisci_types.h") + "sci_error_t error = SCI_ERR_OK;\n",
            including("dis_types.h") + "dis_nodeId_list_t nodes = {4, 0};\n"
            "dis_virt_adapter_t kind;\n")

    def test_the_direction_macros_are_empty_unless_the_program_has_its_own(self):
        own = "#define IN 1\n#define OUT 2\n#define IN_OUT 3\n"
        self.assert_compile(
            including("sisci_api.h") + "void call(IN int a, OUT int* b, IN_OUT int* c);\n",
            own + including("sisci_api.h") + "char kept[IN + OUT + IN_OUT == 6 ? 1 : -1];\n")

    def test_programs_keep_their_own_names(self):
        uses = "".join(f"#ifdef {name}\n#error {name}\n#endif\nint {name};\n"
                       for name in PROGRAMS_OWN_NAMES)
        self.assert_compile(including(*HEADERS) + uses)

    def test_a_switch_can_name_every_error_and_needs_no_default(self):
        names = " ".join(["OK", *ERRORS.values(), ERRORS_OF_ANY_VALUE]).split()
        cases = "".join(f"case SCI_ERR_{name}: return {number};\n"
                        for number, name in enumerate(names))
        self.assert_compile(including("sisci_error.h") +
                            f"int rank(sci_error_t code) {{ switch (code) {{{cases}}} return 0; }}")

    def test_constants_have_their_established_values(self):
        values = dict(CONSTANTS)
        for prefix, first, names in ENUMERATIONS:
            values |= {prefix + name: value for value, name in enumerate(names.split(), first)}
        values |= {f"SCI_ERR_{alias}": values[f"SCI_ERR_{name}"] for alias, name in ALIASES.items()}
        self.assert_compile(including("sisci_api.h") + "".join(
            f"typedef char claim{number}[{name} == {value}U ? 1 : -1];\n"
            for number, (name, value) in enumerate(values.items())))

    def test_plain_gcc_builds_a_program_with_pkg_config(self):
        self.env["PKG_CONFIG_PATH"] = str(self.prefix / "lib/pkgconfig")
        self.env["LD_LIBRARY_PATH"] = str(self.library.parent)
        flags = shlex.split(self.call("pkg-config", "--cflags", "--libs", "sisci"))
        self.assert_loopback_works("gcc", "-std=gnu89", *flags)

    def test_the_functions_have_c_linkage_in_cpp(self):
        self.env["LD_LIBRARY_PATH"] = str(self.library.parent)
        self.assert_loopback_works("g++", "-std=c++11", "-I", self.prefix / "include",
                                   "-L", self.library.parent, "-lsisci")

    def test_build_files_written_for_the_vendors_layout_work(self):
        dis, lib64 = self.prefix / "include/dis", self.prefix / "lib64"
        self.call("gcc", *STRICT, "-fsyntax-only", "-I", dis, "-include", "dis_types.h",
                  "-xc", "/dev/null")
        self.assert_loopback_works("gcc", "-D_REENTRANT", "-I", self.prefix / "include", "-I", dis,
                                   "-include", "dis/dis_types.h", lib64 / "libsisci.so",
                                   f"-Wl,-rpath,{lib64}")

    def test_every_function_is_exported_with_its_version(self):
        symbols = self.call("nm", "--dynamic", "--defined-only", "--just-symbols", self.library)
        self.assertCountEqual(re.findall(r"(\w+)@@SISCI_2\b", symbols), self.c_symbols())

    def test_dlsym_finds_every_function_under_the_vendors_names(self):
        functions = self.c_functions("sisci_api.h")
        self.assertIn("SCIMapRemoteSegment", functions)
        self.call("gcc", *STRICT, HERE / "c/look_up.c", "-o", "look_up")
        self.assertEqual(self.call("./look_up", self.library, *functions), "")


if __name__ == "__main__":
    unittest.main()
