/* Short forms for the cases beside this file. A case that runs must leave `outcome` at {0, checks made}. */
#define N 40
#define H EXP_H3210
#define EXE(op, d, a, b, c) exe(op, &d, a, H, b, H, c, H, OP_NOP, 0, OP_NOP, 0)
#define ADD(d, a, b) EXE(OP_ADD, d, a, b, 0)
#define AND(d, a, mask) exe(OP_NOP, &d, a, H, 0, H, 0, H, OP_AND, mask, OP_NOP, 0)
#define LOAD(d, array, at) mop(OP_LDWR, 1, &d, array, at, MSK_W0, array, N, 0, 0, 0, 0)
#define STORE(s, array, at) mop(OP_STWR, 1, &s, array, at, MSK_W0, array, N, 0, 0, 0, 0)
#define OUTER(count, ...) for (INIT1 = 1, LOOP1 = count, ##__VA_ARGS__; LOOP1--; INIT1 = 0)
#define INNER(count, ...) for (INIT0 = 1, LOOP0 = count, ##__VA_ARGS__; LOOP0--; INIT0 = 0)
#define EACH INNER(N, at = -4)
#define STEP ADD(at, at, 4)
#define EXPECT(count, holds) \
  for (int i = 0; i < (count); i++) outcome[0] += !(holds), outcome[1]++
#define ARRAYS                             \
  Uint a[N], b[N], c[N], d[N], outcome[2]; \
  for (int i = 0; i < N; i++) a[i] = 3 * i + 1, b[i] = 100 + i * i, c[i] = 7
