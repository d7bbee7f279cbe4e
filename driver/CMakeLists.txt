kc_library(kc_driver EXCLUDE "/main\\.cpp$" USES kc_frontend kc_backends kc_runtime)
