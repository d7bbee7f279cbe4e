kc_library(kc_ir USES fmt::fmt Boost::headers)
