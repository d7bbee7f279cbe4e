// A small scatter has a copy on each SPE. One far too large for the local stores is put element by element.
// run: --spes 6 => phase 2
// run: --spes 2 -D BINS=1100003 -D H=20 => its own DMA
const H = 201;
const W = 1003;
const BINS = 256;
kernel histogram(x: u32[H, W]) -> (counts: u32[BINS]) {
  let h[BINS] = scatter[y < H, i < W](x[y, i] % BINS, u32(1));
  counts = h;
}
