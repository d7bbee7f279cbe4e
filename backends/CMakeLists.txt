kc_library(kc_backends USES kc_passes)
