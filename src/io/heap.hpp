#pragma once

// Only for outcalld, whose allocator is mimalloc.

#include <mimalloc.h>

namespace outcall::io {

// While on, the process gives freed memory straight back to the system. That suits compiling rules,
// which takes far more memory than its result does. Traffic would pay for it in page faults.
inline void give_back_freed_memory(bool on) {
#if MI_MALLOC_VERSION < 212
  constexpr mi_option_t kDelay = mi_option_decommit_delay;
#else
  constexpr mi_option_t kDelay = mi_option_purge_delay;
#endif
  static const long usual = ::mi_option_get(kDelay);
  ::mi_option_set(kDelay, on ? 0 : usual);
}

}  // namespace outcall::io
