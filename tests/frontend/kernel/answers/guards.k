// case: [5, 7, 6]; [2, -1, 3] => [false, true, false]; [6, 0, 0]; [5, 11, 6]
// sweep N: 1 2 33
const N = 3;
kernel guards(a: i32[N], at: i8[N]) -> (rising: bool[N], picked: i32[N], inner: i32[N]) {
  rising[i] = i > 0 && a[i - 1] < a[i];
  picked[i] = at[i] >= 0 && at[i] < N ? a[at[i]] : 0;
  inner[i] = i == 0 || i == N - 1 ? a[i] : a[i - 1] + a[i + 1];
}
