// Lowers `ulimit -l` in a way that binds root too.
#include "device.h"

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>

static inline void limit_locked_memory(rlim_t bytes) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct rights[2];
    CHECK(syscall(SYS_capget, &header, rights) == 0);
    rights[0].effective &= ~(1u << CAP_IPC_LOCK);
    CHECK(syscall(SYS_capset, &header, rights) == 0);
    CHECK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){bytes, bytes}) == 0);
}
