// Each of these reads is proved in its own way.
// sweep N: 8 64
const N = 16;
const STEP: i8[2, 2] = [[0, 1], [-9, 9]];
const SQUARES: u8[4] = [0, 1, 4, 9];
fn before(i: i64) -> i64 = i > 0 ? i - 1 : 0;
fn square(i: i64) -> u8 = SQUARES[i];
kernel proofs(a: u32[N], byte: u8[N], wide: u64[N], n: i64) -> (y: u32[N]) {
  let back[i < N] = before(i);
  y[i] = a[byte[i] % N] + a[wide[i] & (N - 1)] + a[wide[i] >> 61] + a[clamp(n, 0, N - 1)] + a[back[i] + 1]
      + a[i - i % 4] + a[i / 2 * 2 + 1] + a[i - min(i, 3)] + a[max(i, 3) - i + 4] + a[i ^ 1] + a[bitrev(i, 3)]
      + a[abs(i - 4)] + a[popcount(byte[i] >> 1)] + a[argmax[k < N](a[k])] + u32(square(i % 4))
      + sum[k < 2](i < N - 1 ? a[i + i64(STEP[0, k])] : 0)
      + sum[u < i, u <= v < i](a[i - v + u])
      + sum[k < N](k != i && k <= i ? a[i - k - 1] : 0)
      + (let j = (i - 1) / 2; i > 0 ? a[j] : 0)
      + (i + n >= 0 && i + n < N ? a[i + n] : 0)
      + (i == 1 || i == 2 ? a[i - 1] : 0)
      + (i != 1 && i != 0 ? a[i - 2] : 0)
      + (!(i < 2) ? a[i - 2] : 0)
      + (2 * i < N ? a[2 * i + 1] : 0)
      + (byte[i] > 0 && byte[i] <= N ? a[byte[i] - 1] : 0)
      + (argmin[k < N](a[k]) > 0 ? a[argmin[j < N](a[j]) - 1] : 0)
      + (i > N ? a[-1] : 0) + (N < 0 ? a[N] : 0) + sum[k < 0](a[k + 1000]);
}
