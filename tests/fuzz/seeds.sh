#!/usr/bin/env bash
# seeds.sh kernel|blocks|npy FOLDER KC: fills the folder with a fuzzer's first inputs, from the examples and the tests.
set -euo pipefail
target=$1 folder=$2 kc=$3
mkdir -p "$folder"

case $target in
  kernel)
    find examples tests bench -name '*.k' | while read -r file; do
      sed 's|//.*||' "$file" >"$folder/${file//\//-}"
    done
    ;;
  blocks)
    # The fuzzer takes preprocessed text, in which only the markers and the starts of cases have outlived the comments.
    find examples tests -name '*.emax' | while read -r file; do
      seed=$folder/${file//\//-}
      sed 's|//EMAX5A|@EMAX5A|; s|^// case.*|@case|' "$file" | cc -E -P -w -I "${file%/*}" -x c - 2>/dev/null |
        sed 's|@EMAX5A|//EMAX5A|' >"$seed" || true
      # Each case of a file is a seed, after the declarations that they share.
      awk -v seed="$seed" '/^@case/ { close(out); out = seed NR; printf "%s", shared >out; next }
        out { print >out; next } { shared = shared $0 "\n" } END { if (out) printf "" >seed }' "$seed"
    done
    ;;
  npy)
    inputs='' outputs='' body='' files=()
    for type in bool u8 'u16[3]' 'u32[2, 3]' u64 'i8[1, 2, 3]' i16 'i32[20]' 'i64[2]' 'f32[4, 5]' f64 'c64[17]' 'c128[2, 2]'; do
      name=${type%%[*}
      inputs+="x$name: $type, " outputs+="y$name: $type, " body+="y$name = x$name; "
      files+=(--out "y$name=$folder/$name.npy")
    done
    "$kc" run <(echo "kernel seeds($inputs) -> ($outputs) { $body }") "${files[@]}" >/dev/null 2>&1
    ;;
esac
