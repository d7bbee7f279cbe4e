// case: [1, -2]; 255; c64(1, 2) => [0x3F800000, 0xC0000000]; [1, 2]; -1; 0x400000003F800000; c64(1, 2)
kernel bitcasts(x: f32[2], byte: u8, z: c64) -> (bits: u32[2], size: f32[2], signed: i8, pair: u64, back: c64) {
  bits = bitcast(u32, x);
  size = bitcast(f32, bits & 0x7FFFFFFF);
  signed = bitcast(i8, byte);
  pair = bitcast(u64, z);
  back = bitcast(c64, pair);
}
