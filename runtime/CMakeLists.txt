kc_library(kc_runtime USES kc_ir TBB::tbb)
