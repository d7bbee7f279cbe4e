// A bound that only its guard keeps in range. The largest must cost nothing.
// case: [1, 2, 4, 8]; [0, 3, 4, 5, 4294967295] => [0, 7, 15, -1, -1]
// sweep N: 40
const N = 5;
kernel data_bounds(a: i32[4], n: u32[N]) -> (y: i32[N]) {
  y[i] = n[i] <= 4 ? sum[k < n[i]](a[k]) : -1;
}
