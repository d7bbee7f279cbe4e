#define N 4
//~ 1: error[stray-character]: '#' is no part of the language
kernel stray(x: f32) -> (y: f32) {
  y = x − 1;
  //~ 9: error[stray-character]: the byte 0xE2 is no part of the language
}
/* to be continued
//~ 1: error[syntax]: this comment never ends
