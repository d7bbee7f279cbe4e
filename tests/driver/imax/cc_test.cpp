#include <catch2/catch.hpp>

#include "tests/support/kernels.h"

namespace kc::imax {
namespace {

using Catch::Contains;

constexpr std::string_view scale_source = R"(#include "emax6.h"
#include "size.h"
void scale(Uint* from, Uint* to, int LANE) {
  Ull CHIP, LOOP0, INIT0, at, x;
//EMAX5A begin scale mapdist=0
  for (CHIP = 0; CHIP < 2; CHIP++) {
    for (INIT0 = 1, LOOP0 = N / 2, at = -4; LOOP0--; INIT0 = 0) {
      exe(OP_ADD, &at, at, EXP_H3210, 4, EXP_H3210, 0, EXP_H3210, OP_NOP, 0, OP_NOP, 0);
      mop(OP_LDWR, 1, &x, from + CHIP * N / 2, at, MSK_W0, from, N, 0, 0, 0, 0);
#if SHIFT
      exe(OP_NOP, &x, x, EXP_H3210, 0, EXP_H3210, 0, EXP_H3210, OP_NOP, 0, OP_SLL, SHIFT);
#endif
      mop(OP_STWR, 1, &x, to + CHIP * N / 2, at, MSK_W0, to + CHIP * N / 2, N / 2, 0, 0, 0, 0);
    }
  }
//EMAX5A end
}
)";

constexpr std::string_view main_source = R"(#include <stdio.h>
#include "size.h"
void scale(unsigned*, unsigned*, int);
unsigned a[N], b[N];
int main(int argc, char** argv) {
  int LANE = 0;
  for (int i = 0; i < N; i++) a[i] = i;
  scale(a, b, LANE);
  if (argc > 1) a[3] = 0, scale(a, b, LANE);
//EMAX5A drain_dirty_lmm
  printf("%u %u\n", b[1], b[N - 1]);
}
)";

struct Project : TemporaryFolder {
  Project() {
    write_file(*this / "size.h", "#define N 100\n");
    write_file(*this / "scale.c", scale_source);
    write_file(*this / "main.c", main_source);
  }

  [[nodiscard]] ProcessResult shell(const std::string& command) const {
    return run_process({"sh", "-c", "cd \"$1\" && kc=$2 && " + command, "sh", path(), test::kc_program()});
  }
};

TEST_CASE("kc cc builds a program of several files, which reports its cycles and its faults", "[imax][cc]") {
  const Project project;
  REQUIRE(
      project.shell("$kc cc -O2 -Wall -Werror -MMD -D SHIFT=2 -c scale.c && $kc cc main.c scale.o -o program").err ==
      "");
  CHECK_THAT(read_file(project / "scale.d"), Contains("scale.o: scale.c") && Contains("size.h"));
  const ProcessResult run = project.shell("KC_REPORT=1 ./program");
  CHECK(run.out == "4 396\n");
  CHECK_THAT(run.err, Contains("block scale (scale.c:5): 1 launches") && Contains("EXEC"));
  const ProcessResult stale = project.shell("./program again");
  CHECK(stale.status == 1);
  CHECK_THAT(stale.err, Contains("scale.c:9:7: error[stale-window]") && Contains("launch 2") && Contains("address 0x"));
  CHECK(project.shell("$kc cc --allow stale-window --arch=emax7 --rows 8 main.c scale.c && ./a.out again").out ==
        "1 99\n");
}

TEST_CASE("kc cc leaves no object after an error", "[imax][cc]") {
  const Project project;
  const ProcessResult result = project.shell("$kc cc -DSHIFT=32 -c scale.c; ls");
  CHECK_THAT(result.err, Contains("scale.c:11:7: error[shift-out-of-lane]"));
  CHECK_THAT(result.out, !Contains("scale.o"));
  write_file(project / "empty.c", "");
  CHECK_THAT(project.shell("$kc cc -include scale.c -c empty.c").err, Contains("error[block-marker]"));
}

TEST_CASE("a block may stand in an included file", "[imax][cc]") {
  const Project project;
  make_folders(project / "lib");
  write_file(project / "lib/all.h",
             "#ifndef ALL\n#define ALL\n#include \"../scale.c\" /* over\n two lines */\n#endif\n");
  write_file(project / "both.c", "#include \"lib/all.h\"\n#include \"lib/all.h\"\n" + std::string(main_source));
  const ProcessResult run = project.shell("$kc cc -D SHIFT=1 both.c && KC_REPORT=1 ./a.out && ./a.out again");
  CHECK(run.out == "2 198\n");
  CHECK_THAT(run.err, Contains("scale.c:5): 1 launches") && Contains("scale.c:9:7: error[stale-window]") &&
                          Contains("9 |       mop(OP_LDWR"));
  CHECK_THAT(project.shell("$kc compile both.c -D SHIFT=32").err, Contains("scale.c:11:7: error[shift-out-of-lane]"));
}

TEST_CASE("kc run names the faults of a program's own code", "[imax][cc]") {
  const Project project;
  const std::string start = std::string(scale_source) + "Uint a[N], b[N];\nint main(int argc, char** argv) {\n";
  write_file(project / "divide.c", start + "  return 7 / (argc - 1);\n}\n");
  CHECK_THAT(project.shell("$kc run divide.c").err, Contains("divide.c:20:1: error[zero-divisor]"));
  write_file(project / "early.c",
             start + "  a[1] = 5; scale(a, b, 0); argc = b[1];\n//EMAX5A drain_dirty_lmm\n  return argc; }\n");
  CHECK_THAT(project.shell("$kc run early.c --check").err,
             Contains("error[read-before-drain]: the host reads byte 4 of"));
}

TEST_CASE("kc run runs a whole program, on the model and as plain C", "[imax][cc]") {
  const Project project;
  const ProcessResult result = project.shell("cat scale.c main.c > both.c && $kc run both.c -D SHIFT=1 --check");
  CHECK(result.status == 0);
  CHECK_THAT(result.out, Contains("2 198\n") && Contains("modelled cycles") && Contains("agrees"));
}

// What the board's code uses of the vendor's library, with registers in plain memory and a DMA that prints itself.
constexpr std::string_view mock_library = R"(#include <stdio.h>
typedef unsigned Uint;
typedef unsigned long long Ull;
typedef struct { Ull u[2]; } Dll;
enum { NANOS_ARM, NANOS_DRAIN, NANOS_CONF, NANOS_REGV, NANOS_RANGE, NANOS_LOAD, NANOS_EXEC };
struct reg_ctrl { struct i0 { Ull stat, mcid, cmd, conf[64][16]; struct { Ull br[4]; } breg[64][4];
                              struct { Uint ea[4], top, bot; Ull pad; } addr[64][4]; } i[4]; } chips = {{{3 << 8}}};
struct { Ull reg_ctrl, rw, ddraddr, lmmaddr, dmalen; } emax6 = {(Ull)&chips};
int get_nanosec(int phase) { return 0; }
int emax6_pre_with_drain_cache() { return 0; }
int emax6_kick_dma(int column) {
  printf("%s %llu words, chips 0 to %llu, command %llu\n", emax6.rw ? "drain" : "fill", emax6.dmalen + 1, chips.i[0].mcid, chips.i[0].cmd);
  return 0;
}
)";

TEST_CASE("the code for a board compiles elsewhere, and makes its transfers in order", "[imax][cc]") {
  const Project project;
  const std::string join = GENERATE("cat scale.c main.c", R"(printf '#include "%s"\n' scale.c main.c)");
  write_file(project / "emax6.h", mock_library);
  const ProcessResult result = project.shell(
      join + " > both.c && $kc compile both.c -D SHIFT=1 -o board > report && cc board/both-emax6.c && ./a.out");
  CHECK(result.err == "");
  CHECK(result.out == "fill 100 words, chips 0 to 1, command 0\ndrain 100 words, chips 0 to 1, command 3\n0 0\n");
}

}  // namespace
}  // namespace kc::imax
