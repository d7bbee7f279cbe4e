// case: [[3, -1, 2], [5, 5, -4]] => [4, 6]; 600; [3, -1, -4]; 5; [true, false]; [false, true]; [1, 2]; [0, 0]
// sweep N: 1 16 37 300
const N = 3;
kernel reductions(a: i32[2, N])
    -> (sums: i32[2], product: i32, least: i32[N], most: i32, small: bool[2], five: bool[2], low: i64[2], high: i64[2]) {
  sums[r] = sum[k < N](a[r, k]);
  product = prod[r < 2, k < N](a[r, k]);
  least[k] = min[r < 2](a[r, k]);
  most = max[r < 2, k < N](a[r, k]);
  small[r] = all[k < N](a[r, k] < 4);
  five[r] = any[k < N](a[r, k] == 5);
  low[r] = argmin[k < N](a[r, k]);
  high[r] = argmax[k < N](a[r, k]);
}
