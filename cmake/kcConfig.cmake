# Offers kc::kernel (the C++ interface), kc::kc (the program) and kc_add_kernel.
include(${CMAKE_CURRENT_LIST_DIR}/kcTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/kc_add_kernel.cmake)
