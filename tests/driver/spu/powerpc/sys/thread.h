/* What kc's code needs of PSL1GHT's header of this name. */
#include <sched.h>

#define sysThreadYield sched_yield
