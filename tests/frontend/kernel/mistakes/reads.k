const N = 8;
const T: u8[2] = [0, 9];
fn entry(i: i64) -> u8 = T[i];
//~ 28: error[read-out-of-range]: this index may run from 0 to 7, but 'T' runs from 0 to 1
kernel reads(x: f32[N], m: f32[N, 2], at: i32[N], byte: u8[N]) -> (y: f32[N]) {
  let next[i < N] = x[i + 1];
  //~ 23: error[read-out-of-range]: this index may run from 1 to 8, but 'x' runs from 0 to 7
  let wrong_side[i < N] = i > 0 ? 0 : x[i - 1];
  //~ 41: error[read-out-of-range]: this index is -1, but 'x' runs from 0 to 7
  let either[i < N] = i > 0 || x[i - 1] > 0;
  //~ 34: error[read-out-of-range]: this index is -1, but 'x' runs from 0 to 7
  let weak[i < N] = i <= N - 1 ? x[i + 1] : 0;
  //~ 36: error[read-out-of-range]: this index may run from 1 to 8, but 'x' runs from 0 to 7
  let data[i < N] = at[i] < N ? x[at[i]] : 0;
  //~ 35: error[read-out-of-range]: this index may run from -2147483648 to 7, but 'x' runs from 0 to 7
  let other[i < N] = at[0] >= 0 && at[0] < N ? x[at[i]] : 0;
  //~ 50: error[read-out-of-range]: this index may run from -2147483648 to 2147483647, but 'x' runs from 0 to 7
  let wraps[i < N] = byte[i] < N ? x[byte[i] - 1] : 0;
  //~ 38: error[read-out-of-range]: this index may run from 0 to 255, but 'x' runs from 0 to 7
  let from_float[i < N] = x[i32(clamp(x[i], 0, 1))];
  //~ 29: error[read-out-of-range]: this index may run from -2147483648 to 2147483647, but 'x' runs from 0 to 7
  let column[i < N] = m[i, i];
  //~ 28: error[read-out-of-range]: this index may run from 0 to 7, but axis 1 of 'm' runs from 0 to 1
  let table[i < 2] = x[T[i]];
  //~ 24: error[read-out-of-range]: this index may run from 0 to 9, but 'x' runs from 0 to 7
  let triangle[i < N] = sum[k < i + 2](x[i - k]);
  //~ 42: error[read-out-of-range]: this index may run from -1 to 7, but 'x' runs from 0 to 7
  let called[i < N] = entry(i);
  var v[i < N] = i;
  let h[4] = scatter[i < N](v[i], 1);
  //~ 29: error[read-out-of-range]: this index may run from -9223372036854775808 to 9223372036854775807, but 'h'
  let state = scan[t < N](s = 0; s + i64(x[s]));
  //~ 44: error[read-out-of-range]: this index may run from -9223372036854775808 to 9223372036854775807, but 'x'
  y = x[N];
  //~ 9: error[read-out-of-range]: this index is 8, but 'x' runs from 0 to 7
}
