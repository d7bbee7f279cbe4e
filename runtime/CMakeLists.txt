# What generated libraries need is a library of its own, which `kc compile -o` copies into them.
add_subdirectory(host)
kc_library(kc_runtime EXCLUDE "/runtime/host/[^/]*$" USES kc_ir kc_host)
