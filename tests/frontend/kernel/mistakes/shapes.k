const SHORT: f32[3] = [1, 2];
//~ 23: error[shape-mismatch]: 'SHORT' is f32[3], so a list of 3 is needed here, but this is one of 2
const BARE = [1, 2];
//~ 7: error[type-mismatch]: a table needs a type
fn first(v: f32[2]) -> f32 = 0;
//~ 13: error[type-mismatch]: a function takes and gives only scalars
kernel shapes(x: f32[4], w: f32[5], m: f32[2, 2], z: c64[4]) -> (y: f32[4], s: f32) {
  let a = x + w;
  //~ 15: error[shape-mismatch]: 'w' has the shape [5], but 'x' has [4]
  let b[i < 2] = m[i];
  //~ 18: error[index-count]: 'm' is f32[2, 2], so it takes 2 indices, not 1
  let c[i < 4] = x;
  //~ 18: error[index-count]: 'x' is f32[4], but a single value is needed here
  let d = fft(x);
  //~ 15: error[type-mismatch]: 'fft' takes c64 or c128, but this is f32
  let e = fft(z, axis = 1);
  //~ 25: error[bad-axis]: there is no axis 1: those of this array run from 0 to 0
  let f[i < 4] = cumsum(x);
  //~ 18: error[misplaced]: 'cumsum' gives a whole array, but a single value is needed here
  let g = irfft(z);
  //~ 11: error[argument-count]: 'irfft' takes 2 arguments, not 1
  let h = 1 + scan[t < 4](u = 0; u);
  //~ 15: error[misplaced]: 'scan' stands only as the whole right side of a 'let'
  let j = scan[t < 4](u = 0);
  //~ 11: error[syntax]: 'scan' takes one index, its named states, and then a step for each
  let k[4] = scatter[i < 4](i);
  //~ 14: error[argument-count]: this 'scatter' takes 1 index and a value, not 1 arguments
  let l = argmin[u < 2, v < 2](m[u, v]);
  //~ 11: error[index-count]: 'argmin' takes one index, not 2
  let n = max(x);
  //~ 11: error[argument-count]: 'max' takes 2 arguments, not 1
  y[i, q] = 0;
  //~ 3: error[index-count]: 'y' is f32[4], so it takes 1 index, not 2
  s = x;
  //~ 7: error[index-count]: 'x' is f32[4], but a single value is needed here
}
